"""Codes are made here from RFC 6238 and `cryptography`, not by the library that checks them."""

import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from playwright.sync_api import expect

from tests.console.test_signing_in import post
from tests.support.browser import axe_violations, is_live, signed_in_client
from tests.support.shops import PASSWORD, TESTER
from webapp.access import two_step, users
from webapp.clock import MINUTE, SECOND
from webapp.refusals import Refusal
from webapp.store.tables.access import users as users_table

SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
NOON = 1_800_000_000


def code_at(seconds, secret=SECRET):
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(seconds).decode()


def with_two_steps(shop, name):
    shop.add_user(name, "admin")
    return shop.database.write(lambda tx: two_step.turn_on(tx, name, SECRET, code_at(time.time())))


def past_the_password(shop, name):
    client = shop.app.test_client()
    answer = post(client, "/login?next=/stock", {"username": name, "password": PASSWORD})
    assert answer.location == "/login/code?next=/stock"
    return client, lambda code: post(client, answer.location, {"code": code})


def test_no_code_is_taken_twice_and_guessing_waits_ever_longer(shop):
    class Stopped:
        """The database, at a time of our choosing."""

        seconds = NOON

        def write(self, work):
            def at_that_time(tx):
                tx.now = self.seconds * SECOND
                return work(tx)

            return shop.database.write(at_that_time)

    def outcome(code):
        try:
            return two_step.check(database, 1, code)
        except Refusal as refusal:
            return refusal.facts.get("minutes", refusal.code)

    database = Stopped()
    shop.add_user("Ada", "admin")
    recovery = database.write(lambda tx: two_step.turn_on(tx, "Ada", SECRET, code_at(NOON)))

    assert [outcome(code_at(NOON + later)) for later in (0, -30, 60)] == ["wrong_code"] * 3
    following = code_at(NOON + 30)
    assert [outcome(f" {following[:3]} {following[3:]}"), outcome(following)] == ["code", "wrong_code"]
    assert [outcome("000000") for _ in range(5)] == ["wrong_code"] * 4 + [1]
    database.seconds += 59
    assert outcome(code_at(NOON + 60)) == 1
    database.seconds += 1
    assert [outcome("000000"), outcome(code_at(NOON + 60))] == ["wrong_code", 2]
    assert [outcome(recovery[0].upper()), outcome(recovery[0])] == ["recovery_code", "wrong_code"]
    assert outcome(code_at(NOON + 60)) == "code"
    with shop.database.read() as tx:
        assert recovery[1] not in str(tx.execute(users_table.select()).all())


def test_a_password_alone_opens_nothing_and_goes_stale(open_shop, monkeypatch):
    shop = open_shop()
    recovery = with_two_steps(shop, "Ada")
    assert shop.app.test_client().get("/login/code").location == "/login"

    client, send = past_the_password(shop, "Ada")
    assert client.get("/stock").status_code == client.get("/two-step").status_code == 302
    assert "The code is wrong" in send("").text
    # Sending a secret of one's own does not replace the one that is set.
    own = "A" * 32
    assert post(client, "/login/code", {"secret": own, "code": code_at(time.time(), own)}).status_code == 200
    assert send(recovery[0]).location == "/stock"
    log = client.get("/admin/audit").text
    assert "127.0.0.1: password and recovery code" in log and "failed: wrong code" in log

    client, _ = past_the_password(shop, "Ada")
    with monkeypatch.context() as later:
        later.setattr(shop.services, "now", lambda: time.time() * SECOND + 16 * MINUTE)
        assert client.get("/login/code").location == "/login"
    assert client.get("/login/code").status_code == 200
    password_hash = users.hash_password(PASSWORD)
    shop.database.write(lambda tx: users.set_password(tx, TESTER, "Ada", password_hash))
    assert client.get("/login/code").location == "/login"


def test_ones_own_is_changed_only_with_both_steps_and_an_admin_can_reset_it(open_shop):
    shop = open_shop()
    old = with_two_steps(shop, "Ada")
    client, send = past_the_password(shop, "Ada")
    send(old[0])

    def change(what, code, current=PASSWORD):
        return post(client, "/two-step", {"change": what, "code": code, "current": current}, "/stock")

    assert (change("off", old[1], "wrong").status_code, change("off", "000000").status_code) == (400, 409)
    new = re.findall(r"<li>(.+?)</li>", change("codes", old[1]).json["html"])
    assert len(set(new)) == 10 and change("off", old[2]).status_code == 409
    assert change("off", new[0]).status_code == 303
    signed_in_client(shop.url, "Ada")

    with_two_steps(shop, "Bo")
    assert post(client, "/admin/people/2/reset_two_step", {}, "/stock").status_code == 303
    signed_in_client(shop.url, "Bo")


def test_an_admin_turns_it_on_and_requires_it_and_a_colleague_is_led_through(open_shop, visit):
    shop = open_shop()
    agent, admin = visit(shop, "/stock", role="agent"), visit(shop, "/admin/people")

    def enrol(where):
        expect(where.locator(".qr svg")).to_be_visible()
        secret = where.locator(".qr code").inner_text().replace(" ", "")
        where.get_by_label("Code from the app").fill(code_at(time.time(), secret))
        where.get_by_role("button", name="Turn on").click()
        expect(where.locator(".recovery-codes li")).to_have_count(10)

    admin.get_by_role("button", name="Two-step sign-in", include_hidden=True).dispatch_event("click")
    dialog = admin.get_by_role("dialog")
    dialog.get_by_label("Current password").fill(PASSWORD)
    assert axe_violations(admin) == {}
    enrol(dialog)
    dialog.get_by_role("button", name="Done").click()
    admin.get_by_role("button", name="Require it").click()
    dialog.get_by_role("button", name="Require it").click()
    expect(admin.locator("#two-step")).to_contain_text("is required")

    agent.get_by_label("Username").fill("agent")
    agent.get_by_label("Password").fill(PASSWORD)
    agent.get_by_role("button", name="Sign in").click()
    expect(agent.get_by_role("heading")).to_have_text("Set up two-step sign-in")
    assert axe_violations(agent) == {}
    enrol(agent)
    agent.get_by_role("link", name="Done").click()
    is_live(agent)
    assert agent.url == f"{shop.url}/stock"
    expect(admin.locator("#person-1")).to_contain_text("Reset two-step")
