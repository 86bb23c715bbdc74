import re
from collections import Counter
from functools import partial

import pytest
import urllib3

from tests.support.browser import signed_in_client
from tests.support.processes import Instance
from tests.support.shops import PASSWORD, TESTER
from webapp.access import first_run, passwords, sign_ins, users
from webapp.app import create_app
from webapp.clock import DAY
from webapp.store.tables.access import audit_log
from webapp.store.tables.sessions import password_tries, sessions


@pytest.fixture
def console(open_shop):
    shop = open_shop()
    shop.add_user("Ada", "admin")
    return shop


def post(client, path, form, source=None, **options):
    token = re.search(r'name="csrf-token" content="([^"]+)"', client.get(source or path, **options).text)[1]
    return client.post(path, data={"csrf_token": token, **form}, **options)


def sign_in(app, name="Ada", password=PASSWORD, address="192.0.2.1", path="/login", **options):
    form = {"username": name, "password": password}
    return post(app.test_client(), path, form, environ_base={"REMOTE_ADDR": address}, **options)


@pytest.mark.parametrize(("name", "password"), [("Ada", "wrong"), ("nobody", PASSWORD), ("A\x00", "")])
def test_a_wrong_name_and_a_wrong_password_get_the_same_answer(console, name, password):
    answer = sign_in(console.app, name, password)

    assert answer.status_code == 200 and "The name or the password is wrong." in answer.text


def test_the_cookie_is_out_of_reach_of_scripts_and_other_sites_and_secure_on_https(console):
    plain = sign_in(console.app).headers["Set-Cookie"]
    secure = sign_in(console.app, base_url="https://localhost").headers["Set-Cookie"]

    assert "HttpOnly" in plain and "SameSite=Lax" in plain and "Secure" not in plain
    assert "Secure" in secure


def test_signing_in_leads_back_to_the_page_and_never_to_another_site(console):
    asked = console.app.test_client().get("/orders/INV%2F7%3F?x=%26").location
    assert sign_in(console.app, path=asked).location == "/orders/INV/7%3F?x=%26"

    for elsewhere in ("//other.test", "/%5Cother.test", "/%09/other.test", "https://other.test"):
        assert sign_in(console.app, path=f"/login?next={elsewhere}").location == "/"


def test_guessing_is_stopped_on_every_instance_but_does_not_lock_the_owner_out(shop, monkeypatch):
    monkeypatch.setattr(passwords, "TRIES_PER_NAME_AND_ADDRESS", 2)
    monkeypatch.setattr(passwords, "TRIES_PER_NAME", 3)
    monkeypatch.setattr(passwords, "TRIES_PER_ADDRESS", 3)
    shop.add_user("Ada", "admin")
    other_instance = create_app(shop.services)

    assert [sign_in(shop.app, password="guess").status_code for _ in range(3)] == [200, 200, 429]
    assert sign_in(other_instance, "ADA").status_code == 429
    assert [sign_in(shop.app, name).status_code for name in ("Bo", "Cy")] == [200, 429]
    # The name is now under attack, so a new network gets one try.
    assert [sign_in(shop.app, "Ada", "guess", f"2001:db8::{n}").status_code for n in (1, 2)] == [200, 429]
    assert sign_in(shop.app, address="192.0.2.9").status_code == 302

    shop.database.write(lambda tx: tx.execute(password_tries.update().values(at=tx.now - passwords.WINDOW)))
    assert sign_in(shop.app).status_code == 302


def test_a_common_password_cannot_be_set_but_an_old_one_works_and_ends_a_lock_out(console, monkeypatch):
    admin = signed_in_client(console.url, "Ada")
    console.add_user("Bartholomew Ng", "agent")
    for weak in ("password", "woaini1314", "orderwatch2027", "bartholomew ng1", "a" * 1000):
        for path in ("add", "2/reset_password"):
            form = {"name": "Bartholomew Ng", "role": "admin", "password": weak}
            assert "too common" in admin.post(f"{console.url}/admin/people/{path}", form).json()["message"]

    monkeypatch.setattr(passwords, "TRIES_PER_NAME_AND_ADDRESS", 1)
    assert [sign_in(console.app, password="guess").status_code for _ in range(2)] == [200, 429]
    as_0_1_0_took_it = users.hash_password("password")
    console.database.write(lambda tx: users.set_password(tx, TESTER, "ADA", as_0_1_0_took_it))
    assert sign_in(console.app, password="password").status_code == 302


def test_a_second_tabs_form_leads_to_its_page_whatever_the_first_tab_did(console):
    client, form = console.app.test_client(), {"username": "Ada", "password": PASSWORD}
    stale = re.search(r'name="csrf-token" content="([^"]+)"', client.get("/login").text)[1]
    post(client, "/login", form)

    assert client.post("/login?next=/stock", data={"csrf_token": stale, **form}).location == "/stock"
    post(client, "/logout", {}, "/stock")
    again = client.post("/login?next=/stock", data={"csrf_token": stale, **form}).text
    assert "Please sign in again" in again and 'action="/login?next=/stock"' in again
    assert client.get("/stock").status_code == 302


def test_sign_ins_and_failures_are_logged_with_their_address_but_never_what_was_mistyped(console):
    sign_in(console.app, "ADA", "guess", "192.0.2.7")
    sign_in(console.app, "my secret password", "", "192.0.2.8")

    log = signed_in_client(console.url, "Ada").get(f"{console.url}/admin/audit").text

    assert "A sign-in as Ada from 192.0.2.7 failed: wrong name or password." in log
    assert "someone unknown from 192.0.2.8" in log and "my secret" not in log
    assert "Signed in from 127.0.0.1: password." in log


def test_a_flood_of_failures_takes_a_bounded_part_of_the_log(shop):
    def flood(tx, days_on):
        tx.now += days_on * DAY
        for n in range(160):
            sign_ins.failed(tx, None, "wrong_password", f"192.0.2.{n if n > 40 else 0}")
        sign_ins.succeeded(tx, "Ada", "password", "192.0.2.0")
        return Counter(row.action for row in tx.execute(audit_log.select()) if "sign_in" in row.action)

    for round, days_on in enumerate((0, 91), 1):
        logged = shop.database.write(partial(flood, days_on=days_on))
        assert logged == {"sign_in.failed": 100, "sign_in.unlisted": 1, "sign_in.succeeded": round}


def test_a_copied_cookie_is_worthless_after_signing_out(console):
    client = signed_in_client(console.url, "Ada")
    copied = client.cookies.get_dict()

    client.post(f"{console.url}/logout")
    client.cookies.clear()

    assert client.get(f"{console.url}/orders", cookies=copied).status_code == 401


def test_a_session_runs_out_but_a_pages_csrf_token_does_not(console, monkeypatch):
    client, number = signed_in_client(console.url, "Ada"), console.place()
    two_days_on = (console.services.now() + 2 * DAY) // 1_000_000
    monkeypatch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: two_days_on)
    assert client.post(f"{console.url}/order-actions/requery?order={number}").json()["ok"]

    console.database.write(lambda tx: tx.execute(sessions.update().values(expires_at=tx.now)))
    assert client.get(f"{console.url}/orders").status_code == 401


def test_changing_ones_password_signs_out_every_other_browser(console):
    here, there = signed_in_client(console.url, "Ada"), signed_in_client(console.url, "Ada")

    def change(current, password, again):
        return here.post(
            f"{console.url}/password", {"current": current, "password": password, "again": again}
        ).json()

    assert (
        change("wrong", "plum tiger ladder", "plum tiger ladder")["message"]
        == "The current password is wrong."
    )
    assert "differ" in change(PASSWORD, "plum tiger ladder", "new pasword")["message"]
    assert "8 to" in change(PASSWORD, "short", "short")["message"]
    assert "too common" in change(PASSWORD, "Password123!", "Password123!")["message"]
    assert change(PASSWORD, "plum tiger ladder", "plum tiger ladder")["ok"]
    assert [each.get(f"{console.url}/orders").status_code for each in (here, there)] == [200, 401]
    assert sign_in(console.app, password="plum tiger ladder").status_code == 302


def test_the_first_admins_link_works_once(shop):
    link, client = shop.database.write(first_run.invitation_path), shop.app.test_client()
    form = {"username": "Ada", "password": PASSWORD}

    assert post(client, "/setup?token=wrong", form).status_code == 404
    assert "8 to" in post(client, link, form | {"password": "short"}).text
    assert post(client, link, form).location == "/"
    assert client.get("/admin/people").status_code == 200
    assert post(shop.app.test_client(), link, form | {"username": "Eve"}).status_code == 404
    assert shop.database.write(first_run.invitation_path) is None


def test_serve_prints_the_first_admins_link(tmp_path):
    with Instance(tmp_path) as instance:
        link = re.search(r"http://\S+/setup\S+", instance.log.read_text())[0]

        assert "Create the first admin" in urllib3.request("GET", link).data.decode()


def test_people_get_error_pages_and_programs_get_problems_and_no_cookie(console):
    client = console.app.test_client()
    post(client, "/login", {"username": "Ada", "password": PASSWORD})

    for path, status in (
        ("/nowhere", 404),
        ("/orders/none", 404),
        ("/orders?cursor=x", 400),
        ("/logout", 405),
    ):
        answer = client.get(path)
        assert (answer.status_code, answer.mimetype) == (status, "text/html"), path
    for path in ("/api/v1/nowhere", "/api/v1/orders", "/callbacks/gw", "/metrics"):
        answer = client.get(path)
        assert answer.mimetype == "application/problem+json"
        assert not {"Set-Cookie", "Vary", "Content-Security-Policy"} & set(answer.headers.keys())
