"""Signing in at an OpenID Connect provider: the way there, and the way back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Blueprint, abort, current_app, request, session, url_for
from flask.typing import ResponseReturnValue

from webapp.access import single_sign_on
from webapp.access.single_sign_on import DISCOVERY, OidcSettings
from webapp.actions.access import change_access
from webapp.console.guard import public
from webapp.console.signing_in import admit, login_page, note_failure, wanted_page
from webapp.console.words.refusals import explain
from webapp.refusals import Refusal
from webapp.web import services

log = logging.getLogger(__name__)
blueprint = Blueprint("single_sign_on", __name__, url_prefix="/login/sso")

TIMEOUT_SECONDS = 10


@blueprint.get("")
@public
def begin() -> ResponseReturnValue:
    settings = _settings()
    session["next"] = wanted_page()
    try:
        with _provider(settings) as provider:
            there: ResponseReturnValue = provider.authorize_redirect(url_for(".finish", _external=True))
    except Refusal as refusal:
        return login_page(error=explain(refusal))
    return there


@blueprint.get("/callback")
@public
def finish() -> ResponseReturnValue:
    settings, name = _settings(), None
    wanted = session.get("next", "/")
    try:
        claims = _claims(settings)
        name = single_sign_on.name_of(claims)
        if (role := single_sign_on.role_of(settings, claims)) is None:
            change_access(services(), lambda tx: single_sign_on.shut_out(tx, claims))
            raise Refusal("no_role", "Your account there has no role in Orderwatch.")
        name = change_access(services(), lambda tx: single_sign_on.admit(tx, claims, role))
    except Refusal as refusal:
        note_failure(name, refusal)
        return login_page(error=explain(refusal), wanted=wanted)
    return admit(name, "single_sign_on", wanted, single_sign_on.SESSION_LIFE)


def _claims(settings: OidcSettings) -> dict[str, Any]:
    """Authlib checks the state, and the ID token's signature, issuer, audience, times and nonce."""
    if "error" in request.args:  # anyone can write this address, so its words are not shown
        raise _failed("access_denied" if request.args["error"] == "access_denied" else "provider_error")
    with _provider(settings) as provider:
        token = provider.authorize_access_token()
        if "userinfo" not in token:
            raise _failed("no_id_token")
        claims = dict(token["userinfo"])
        missing = single_sign_on.claim(claims, settings.role_claim) is None
        if missing and "userinfo_endpoint" in provider.server_metadata:
            return dict(provider.userinfo(token=token)) | claims
        return claims


@contextmanager
def _provider(settings: OidcSettings) -> Iterator[Any]:
    # Imported here, so that an installation without single sign-on does not pay for them.
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.flask_client import OAuth
    from requests import RequestException

    if "oidc" not in current_app.extensions:
        current_app.extensions["oidc"] = OAuth(current_app).register(
            "oidc",
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=settings.issuer + DISCOVERY,
            client_kwargs={
                "scope": settings.scopes,
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT_SECONDS,
            },
        )
    try:
        yield current_app.extensions["oidc"]
    except AuthlibBaseError as error:
        raise _failed(str(error)[:200]) from None
    except RequestException as error:
        log.warning("The single sign-on provider gave no usable answer: %s", error)
        raise _failed("provider_unreachable") from None


def _failed(error: str) -> Refusal:
    return Refusal("sso_failed", f"Single sign-on failed: {error}", error=error)


def _settings() -> OidcSettings:
    return services().settings.oidc or abort(404)
