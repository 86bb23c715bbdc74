"""Errors on the console's URLs: a page, or a message for the script that asked. Programs keep theirs."""

from functools import partial
from typing import Any, cast

from flask import Flask, jsonify, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from webapp.console.cookies import is_for_programs
from webapp.console.forms import from_script
from webapp.console.guard import protect, this_page
from webapp.console.words.refusals import explain
from webapp.refusals import Refusal
from webapp.store.database import DatabaseUnavailable

# A form's hidden fields that say what the person saw, each with the fact that brings it up to date.
_SEEN = {"version": "version", "expected": "on_hand", "owner": "owner", "claims": "claims", "mark": "mark"}


def install_error_pages(app: Flask) -> None:
    """After the API's handlers, which these pass its errors on to."""
    for kind, for_people in (
        (Refusal, _refused),
        (DatabaseUnavailable, _no_database),
        (HTTPException, http_error),
    ):
        for_programs = app.error_handler_spec[None][None][kind]
        app.register_error_handler(kind, partial(_handle, for_programs, for_people))


def _handle(for_programs: Any, for_people: Any, error: Exception) -> ResponseReturnValue:
    if is_for_programs(request.path):
        return cast(ResponseReturnValue, for_programs(error))
    response = protect(make_response(for_people(error)))
    if isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return response


def _refused(refusal: Refusal) -> ResponseReturnValue:
    if from_script():
        # An ordinary outcome, so 200. Having read why, the person can send the form again.
        known = {field: refusal.facts[fact] for field, fact in _SEEN.items() if fact in refusal.facts}
        final = {"final": True} if refusal.code == "already_paid" else {}  # sending it again cannot help
        return jsonify(ok=False, message=explain(refusal), fields=known, **final)
    if refusal.code in ("invalid", "bad_cursor"):
        return _failure(400, explain(refusal))
    return _failure(refusal.status if refusal.status in (404, 429) else 409, explain(refusal))


def _no_database(_error: DatabaseUnavailable) -> ResponseReturnValue:
    return _failure(503, gettext("The database cannot be reached. Try again in a moment."))


def http_error(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    if status == 401 and not from_script():
        back = this_page() if request.method == "GET" and request.path != "/" else None
        return redirect(url_for("signing_in.login", next=back))
    if isinstance(error, CSRFError):
        return _failure(status, gettext("This form has expired. Reload the page and try again."))
    messages = {
        401: gettext("You are signed out. Reload the page to sign in."),
        403: gettext("Your role does not allow this. Ask an admin."),
        404: gettext("There is no such page."),
        413: gettext("That is too large to send."),
        500: gettext("Something went wrong on our side. The cause is in the server's log."),
    }
    return _failure(status, messages.get(status, gettext("That request could not be understood.")))


def _failure(status: int, message: str) -> ResponseReturnValue:
    if from_script():
        return jsonify(ok=False, message=message), status
    return render_template("error.html", status=status, message=message), status
