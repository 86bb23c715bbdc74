"""Reading an action's form, and answering it. static/js/actions.js is the other half."""

from typing import Literal

from flask import abort, flash, jsonify, redirect, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext

from webapp.console import amounts
from webapp.currencies import decimals
from webapp.limits import LONGEST_REFERENCE, LONGEST_TEXT, MOST_MONEY, is_printable
from webapp.refusals import Refusal

Tone = Literal["good", "warn", "bad"]


def from_script() -> bool:
    return "X-CSRFToken" in request.headers


def done(message: str, *, go: str | None = None, tone: Tone = "good") -> ResponseReturnValue:
    """Close the dialog and show a toast, here or on the page at `go`."""
    if go or not from_script():
        flash(message, tone)
    if not from_script():
        return redirect(go or f"{request.script_root}/", 303)
    return jsonify(ok=True, message=message, tone=tone, go=go)


def show(html: str) -> ResponseReturnValue:
    """Put this in the dialog: a next step, or something that is shown only once."""
    return jsonify(ok=True, html=html)


def invalid(message: str) -> Refusal:
    """With a message that is already translated."""
    return Refusal("invalid", message)


def text(name: str, longest: int = LONGEST_TEXT) -> str:
    """A field of the form or the query, trimmed and safe to store; empty if missing."""
    value = request.values.get(name, "").replace("\x00", "").replace("\r\n", "\n").strip()
    if len(value) > longest:
        raise invalid(gettext("That text is too long. Use at most %(most)s characters.", most=longest))
    return value


def required(name: str, message: str, longest: int = LONGEST_TEXT) -> str:
    if value := text(name, longest):
        return value
    raise invalid(message)


def one_of(preset: str, typed: str) -> str:
    """The name of the field that gives the value. static/js/presets.js keeps a form from sending both."""
    if text(preset) and text(typed):
        raise invalid(gettext("Choose a preset or type your own, but not both."))
    return preset if text(preset) else typed


def whole_number(name: str, least: int, most: int, units: tuple[str, ...] = ()) -> int:
    """`units`: what may follow the number."""
    typed = text(name, 40).lower()
    number = amounts.read_count(next((typed.removesuffix(u) for u in units if typed.endswith(u)), typed))
    if number is not None and least <= number <= most:
        return number
    bounds = {"least": f"{least:,}", "most": f"{most:,}"}
    raise invalid(gettext("Enter a whole number from %(least)s to %(most)s.", **bounds))


def exact(name: str) -> str:
    """An order number or SKU that a page of ours put in the request, where even a space counts."""
    value = request.values.get(name, "")
    return value if value and is_printable(value) else abort(404)


def spellings(number: str) -> tuple[str, ...]:
    """People quote `1001` as `#1001`, and the other way round."""
    return number, number.removeprefix("#"), f"#{number}"


def reference() -> str:
    return " ".join(required("reference", gettext("Enter a reference."), LONGEST_REFERENCE).split())


def amount(name: str, currency: str, least: int = 1) -> int:
    """In minor units."""
    if typed := amounts.read_amount(text(name, 40), currency):
        minor = typed.value.scaleb(decimals(currency))
        if least <= minor == int(minor) <= MOST_MONEY:
            return int(minor)
    raise no_amount(currency)


def no_amount(currency: str) -> Refusal:
    example = f"{1250:.{decimals(currency)}f}"
    return invalid(
        gettext("Enter an amount in %(currency)s, such as %(example)s.", currency=currency, example=example)
    )


def note() -> str:
    return required("note", gettext("Write the note first."))
