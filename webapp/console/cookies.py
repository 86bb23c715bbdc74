"""Flask's signed cookie, which carries the session's token and the CSRF token."""

from flask import Flask, Request, request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface

_FOR_PROGRAMS = ("/api/", "/callbacks/", "/healthz/", "/readyz/", "/metrics/", "/openapi.json/", "/static/")


def is_for_programs(path: str) -> bool:
    return f"{path}/".startswith(_FOR_PROGRAMS)


class ConsoleCookies(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return None if is_for_programs(request.path) else super().open_session(app, request)

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure
