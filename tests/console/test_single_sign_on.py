"""Against oidc-provider-mock, a provider that we did not write."""

import re
import subprocess
import sys

import pytest
import urllib3
from playwright.sync_api import expect
from pydantic import ValidationError

from tests.console.desks import Desk
from tests.support.browser import axe_violations, is_live
from tests.support.programs import free_port
from tests.support.running import ROOT, listens
from tests.support.waiting import eventually
from webapp.access.single_sign_on import OidcSettings, role_of
from webapp.settings import load_settings

CLIENT = {"client_id": "orderwatch", "client_secret": "a secret"}


@pytest.fixture
def issuer():
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "tests.support.oidc_provider",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: listens(("127.0.0.1", port)), within=60)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def test_only_a_sound_answer_with_a_role_gets_anyone_in(issuer, open_shop, visit):
    roles = {"admin": "ops", "agent": "support, Support Team"}
    shop = open_shop(oidc={"issuer": issuer, "roles": roles, **CLIENT})
    local, page = Desk(shop, "Ada"), visit.signed_out()
    # The provider's page links a style sheet on the internet.
    page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.fulfill(body=""))
    visit.tolerated.append("404 (Not Found)")  # its icon

    def sign_in(subject, tampered=None, **claims):
        assert urllib3.request("PUT", f"{issuer}/users/{subject}", json=claims).status == 204
        page.context.clear_cookies()
        page.goto(f"{shop.url}/stock")
        page.get_by_role("link", name="Use single sign-on").click()
        page.wait_for_url(f"{issuer}/**")
        assert "code_challenge=" in page.url
        if tampered:
            page.goto(page.url.replace(f"&{tampered}=", f"&{tampered}=other"))
        page.locator("input[name=sub]").fill(subject)
        page.get_by_role("button", name="Authorize").click()
        page.wait_for_url(f"{shop.url}/**")

    def refused(why, subject="u1", **claims):
        sign_in(subject, **claims)
        expect(page.get_by_role("alert")).to_contain_text(why)
        assert status("/stock") == 302

    def status(path):
        return page.request.get(shop.url + path, max_redirects=0).status

    refused("mismatching_state", tampered="state", groups=["ops"])
    refused("'nonce'", tampered="nonce", groups=["ops"])
    refused("'aud'", groups=["ops"], aud="another-client")
    refused("has no role", groups=["sales", "admin"])
    refused("Another account here is named ADA", groups=["ops"], preferred_username="ADA")
    assert axe_violations(page) == {}
    assert local.read("/admin/people").count('id="person-') == 1

    sign_in("u1", groups=["Support Team"], preferred_username="Bo")
    is_live(page)
    assert page.url == f"{shop.url}/stock" and status("/admin/people") == 403
    assert (
        "single sign-on"
        in local.use(("post", "/admin/people/2/reset_password"), password="plum tiger ladder")["message"]
    )
    refused("Another account here is named Bo", "u2", groups=["ops"], preferred_username="Bo")

    sign_in("u1", groups=["support", "ops"], preferred_username="Renamed")
    assert status("/admin/people") == 200
    earlier = page.context.cookies()
    refused("has no role")
    page.context.add_cookies(earlier)
    assert status("/stock") == 302

    log = local.read("/admin/audit")
    assert log.count("Signed in from 127.0.0.1: single sign-on") == 2 and log.count(" failed: ") == 7
    assert "Changed the role of Bo from Agent to Admin" in log


def test_a_provider_that_is_down_leaves_passwords_working(open_shop):
    shop = open_shop(oidc={"issuer": f"http://127.0.0.1:{free_port()}", **CLIENT})
    client = shop.app.test_client()

    assert "provider_unreachable" in client.get("/login/sso").text
    assert "Call 555" not in client.get("/login/sso/callback?error=Call+555").text
    assert "mismatching_state" in client.get("/login/sso/callback").text
    Desk(shop).read("/stock")


def test_roles_come_only_from_whole_values_that_were_named(tmp_path):
    def role(claims, **given):
        named = {"issuer": "https://id.example/.well-known/openid-configuration", **CLIENT, **given}
        variables = {f"ORDERWATCH_OIDC__{name.upper()}": value for name, value in named.items()}
        return role_of(load_settings(variables, tmp_path / "none.toml").oidc, claims)

    assert role({"groups": ["admin", "viewer", ""]}) is None
    assert role({"groups": "devops"}, roles__admin="ops") is None
    assert role({"groups": "ops"}, roles__admin="ops") == "admin"
    assert role({"realm": {"roles": ["a"]}}, role_claim="realm.roles", roles__viewer="a") == "viewer"
    assert role({"https://a.example/r": ["a"]}, role_claim="https://a.example/r", roles__agent="a") == "agent"
    by_email = {"role_claim": "email", "roles__admin": "a@example.com"}
    assert role({"email": "a@example.com"}, **by_email) is None
    assert role({"email": "a@example.com", "email_verified": True}, **by_email) == "admin"
    for wrong in ({"issuer": "http://id.example"}, {"issuer": "https://id.example", "roles": {"shop": "a"}}):
        with pytest.raises(ValidationError):
            OidcSettings(**CLIENT, **wrong)
