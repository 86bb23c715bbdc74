"""Runs oidc-provider-mock. Its last release for Python 3.11 uses names that Authlib 1.10 has replaced.

These lines pass the mock's own values on under the new names, and let a test give a user the wrong `aud`.
"""

import runpy
import time
from operator import attrgetter

from authlib.oauth2 import OAuth2Request
from joserfc.jwk import import_key
from oidc_provider_mock._app import OpenIDCode


def _claims(self, _client):
    config = self.get_jwt_config(None)
    return {"iss": config["iss"], "exp": int(time.time()) + config["exp"]}


def _with_the_users_audience(self, request, usual=OpenIDCode.get_compatible_claims):
    return usual(self, request) | {
        name: value for name, value in request.user.claims.items() if name == "aud"
    }


if "get_client_claims" not in vars(OpenIDCode):
    for name in {"redirect_uri", "scope", "data"} - set(dir(OAuth2Request)):
        setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")))
    OpenIDCode.get_client_claims = _claims
    OpenIDCode.resolve_client_private_key = lambda self, _: import_key(self.get_jwt_config(None)["key"])
OpenIDCode.get_compatible_claims = _with_the_users_audience
runpy.run_module("oidc_provider_mock", run_name="__main__")
