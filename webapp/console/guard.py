"""Who may open a page. Every console route is marked `@needs(role)` or `@public`."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import quote

from flask import Response, abort, after_this_request, g, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, validate_csrf
from wtforms import ValidationError

from webapp.access import sessions, users
from webapp.access.roles import Role
from webapp.access.sessions import Person
from webapp.clock import Duration
from webapp.runtime.services import ACCESS_CHANGED
from webapp.web import services

View = Callable[..., ResponseReturnValue]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def needs(role: Role) -> Callable[[View], View]:
    """Signed in with at least this role; a POST also needs the CSRF token."""
    return lambda view: _guarded(view, role)


def public(view: View) -> View:
    return _guarded(view, None)


def _guarded(view: View, role: Role | None) -> View:
    @wraps(view)
    def guarded(**arguments: Any) -> ResponseReturnValue:
        after_this_request(protect)
        if role and not person().role.may(role):
            abort(403)
        if request.method not in ("GET", "HEAD"):
            _check_csrf()
        return view(**arguments)

    vars(guarded)["role"] = role
    return guarded


def protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response


def _check_csrf() -> None:
    try:
        validate_csrf(request.headers.get("X-CSRFToken") or request.form.get("csrf_token"))
    except ValidationError as error:
        raise CSRFError(str(error)) from None


def token() -> str:
    return str(session.get("token", ""))


def signed_in() -> Person | None:
    if "person" not in g:
        g.person = None
        if token():
            with services().database.read() as tx:
                g.person = sessions.people(tx, [token()]).get(token())
    found: Person | None = g.person
    return found


def person() -> Person:
    return signed_in() or abort(401)


def sign_in(name: str, life: Duration = sessions.LIFE) -> None:
    """With no password asked: the caller has made sure who this is."""
    sign_out()
    session["token"] = services().database.write(lambda tx: sessions.begin(tx, users.id_of(tx, name), life))


def sign_out() -> None:
    if ending := token():
        services().database.write(lambda tx: sessions.end(tx, ending))
        services().broadcast.send(ACCESS_CHANGED)
    session.clear()
    g.pop("person", None)


def this_page() -> str:
    """The request's path and query, percent-encoded, without the application's root."""
    query = quote(request.query_string, safe="%&=+")
    return quote(request.path) + (f"?{query}" if query else "")
