"""The filters that the lists of orders and payments share, read from the query or the form."""

from datetime import date, datetime, time, timedelta
from typing import Any

from flask_babel import gettext

from webapp.clock import Instant, from_datetime, to_datetime
from webapp.console import amounts, forms
from webapp.console.viewer import viewer
from webapp.currencies import known_currencies
from webapp.orders import search
from webapp.queries.filtering import Facts
from webapp.refusals import Refusal
from webapp.web import services

NAMES = ("from", "to", "amount", "currency", "provider")


def typed(*names: str) -> dict[str, str]:
    """Those that are given, for links that keep them."""
    return {name: value for name in names if (value := forms.text(name))}


def current_facts() -> Facts:
    currency = forms.text("currency").upper()
    if currency and currency not in known_currencies():
        raise forms.invalid(gettext("Enter a currency's code, such as CNY or USD."))
    return facts_in(currency)


def facts_in(currency: str) -> Facts:
    """With no currency, the amount may name one."""
    value = None
    if text := forms.text("amount", 40):
        amount = amounts.read_amount(text, currency)
        if amount is None:
            raise (
                forms.no_amount(currency)
                if currency
                else forms.invalid(gettext("Enter an amount, such as 88.50."))
            )
        value, currency = amount
    return Facts(*period(), None, value, currency, forms.text("provider"))


def for_payments(facts: Facts) -> dict[str, str]:
    """The order list's filters, for a link to the payments. There the amount names its own currency."""
    kept = typed("q", "from", "to", "amount", "provider")
    if facts.typed_amount is not None and facts.currency:
        kept["amount"] = f"{facts.typed_amount:f} {facts.currency}"
    return kept


def period(first: str = "from", last: str = "to") -> tuple[Instant | None, Instant | None]:
    start, end = _moment(first), _moment(last)
    if start is not None and end is not None and end < start:
        raise forms.invalid(gettext("The end comes before the start. Swap them."))
    return start, end


def _moment(name: str) -> Instant | None:
    """In the viewer's zone, unless it has an offset. A date alone takes in the whole of its day."""
    if not (text := forms.text(name, 60)):
        return None
    try:
        if len(text) <= len("2027-01-02"):
            moment = datetime.combine(date.fromisoformat(text), time()) + timedelta(days=name.endswith("to"))
        else:
            moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        moment = datetime.min  # noqa: DTZ901
    if not 1970 <= moment.year <= 9000:
        raise forms.invalid(gettext("Enter a time such as 2027-01-02 15:00, or a date."))
    return from_datetime(moment.replace(tzinfo=moment.tzinfo or viewer().zone))


def refuse_while_indexing() -> None:
    with services().database.read() as tx:
        if search.is_incomplete(tx):
            raise forms.invalid(
                gettext("Older orders are still being indexed after an upgrade. Try again later.")
            )


def form_values() -> dict[str, Any]:
    """What templates/filters.html shows."""
    today = to_datetime(services().now()).astimezone(viewer().zone).date()
    accounts = sorted({*services().accounts, forms.text("provider")} - {""})
    return {
        "times": {name: _for_input(name) for name in ("from", "to")},
        "providers": [("", gettext("Any")), *((name, name) for name in accounts)],
        "days": [(gettext("Today"), str(today)), (gettext("Yesterday"), str(today - timedelta(days=1)))],
    }


def _for_input(name: str) -> str:
    try:
        at = _moment(name)
    except Refusal:
        return ""  # the page says what is wrong with it
    return (
        ""
        if at is None
        else f"{to_datetime(at).astimezone(viewer().zone):%Y-%m-%dT%H:%M:%S}".removesuffix(":00")
    )
