"""Two instances on one PostgreSQL, with no Redis between them: a change through one holds at the other."""

import re
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
import requests

from tests.support.api import Api
from tests.support.browser import signed_in_client
from tests.support.processes import Instance
from tests.support.programs import free_port
from tests.support.running import Watcher, add_agent, api_of, write_to
from tests.support.selling_shop import SellingShop
from tests.support.shops import PASSWORD, TESTER
from tests.support.waiting import eventually
from webapp.access import users
from webapp.access.roles import Role


class Console:
    """An admin's browser, as the console's script posts its forms."""

    def __init__(self, client):
        self.client = client

    def post(self, instance, path, **form):
        reply = self.client.post(instance.url + path, form, allow_redirects=False)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def secret_from(self, instance, path, **form):
        return re.search(r"(?:owk|whsec)_[\w+/=]{20,}", self.post(instance, path, **form)["html"])[0]


@pytest.fixture(scope="module")
def pair(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    # Nothing listens there, so no broadcast can stand in for the database.
    settings = {"database_url": postgres.new_database(), "redis_url": f"redis://127.0.0.1:{free_port()}"}
    one, other = Instance(folder, **settings), Instance(folder, **settings)
    with ExitStack() as cleanup:
        for instance in (one, other):
            instance.start(wait=False)
            cleanup.callback(instance.kill)
        eventually(lambda: one.is_ready() and other.is_ready(), within=90)
        password_hash = users.hash_password(PASSWORD)
        write_to(one, lambda tx: users.add(tx, TESTER, "root", Role.ADMIN, password_hash))
        api = api_of(one)
        admin = Console(signed_in_client(one.url, "root"))
        yield SimpleNamespace(one=one, other=other, admin=admin, apis=(api, Api(other.url, api.key)))


def newest_id(pair, table):
    with psycopg.connect(pair.one.settings["database_url"]) as database:
        return database.execute(f"SELECT max(id) FROM {table}").fetchone()[0]


def status_of(instance, path, cookies):
    return requests.get(instance.url + path, cookies=cookies, allow_redirects=False).status_code


def test_a_session_its_role_and_its_end_hold_at_once_at_the_other(pair):
    one, other, api = pair.one, pair.other, pair.apis[0]
    add_agent(one, "ada")
    person = f"/admin/people/{newest_id(pair, 'users')}"
    ada, phone = signed_in_client(one.url, "ada"), signed_in_client(other.url, "ada")

    def closes_an_order():
        number = api.place()
        ada.post(f"{other.url}/order-actions/close", params={"order": number})
        return api.order(number)["status"] == "closed"

    assert closes_an_order()
    pair.admin.post(one, f"{person}/set_role", role="viewer")
    assert not closes_an_order()
    pair.admin.post(one, f"{person}/set_role", role="agent")
    assert closes_an_order()

    copied = phone.cookies.get_dict()
    assert status_of(one, "/orders", copied) == 200
    phone.post(f"{other.url}/logout")
    assert status_of(one, "/orders", copied) == 302

    page = Watcher(other.url, ada)
    page.until(api.place(number="SEEN"))
    pair.admin.post(one, f"{person}/remove")
    assert status_of(other, "/orders", ada.cookies.get_dict()) == 302
    assert not closes_an_order()
    eventually(lambda: page.socket.recv() in ("41", ""))  # Socket.IO's farewell, or the socket's end


def test_a_key_works_at_once_at_the_other_and_stops_when_revoked(pair):
    key = pair.admin.secret_from(pair.one, "/admin/keys/add", name="till", role="shop")
    tills = [Api(each.url, key) for each in (pair.other, pair.one)]
    for till in tills:
        till.place()

    pair.admin.post(pair.one, f"/admin/keys/{newest_id(pair, 'api_keys')}/revoke")

    for till in tills:
        eventually(lambda till=till: till.call("GET", "/orders/none").status == 401, within=20)
        assert till.call("POST", "/orders", till.new_order(number="REVOKED")).status == 401
    assert pair.apis[0].call("GET", "/orders/REVOKED").status == 404


def test_the_asking_endpoint_holds_at_the_other_through_each_change(pair, new_receiver, request):
    """Each change is made through an instance that is then frozen, so only the other can act on it."""
    shop, old, new = SellingShop(), new_receiver(), new_receiver()
    old.answer = new.answer = shop.answer
    one, admin, api = pair.one, pair.admin, pair.apis[1]

    def asked_at(receiver):
        return {each.json["data"]["number"] for each in receiver.requests if each.status == 200}

    def the_shop_decides_at(receiver):
        unpaid, paid = shop.sell(api), shop.sell(api, "paid")
        api.until(unpaid, status="closed")
        api.until(paid, status="paid")
        assert (shop.state(unpaid), shop.state(paid), shop.refused) == ("cancelled", "paid", 0)
        assert {unpaid, paid} <= asked_at(receiver)

    def through_one(path, change=admin.post, **form):
        one.signal(signal.SIGCONT)
        eventually(one.is_ready)
        result = change(one, path, **form)
        one.signal(signal.SIGSTOP)
        return result

    request.addfinalizer(lambda: one.signal(signal.SIGCONT))
    form = {"types": "closing.paused"}
    shop.secret = through_one("/webhooks/add", admin.secret_from, url=old.url, ask="on", **form)
    endpoint = f"/webhooks/{newest_id(pair, 'webhook_endpoints')}"
    the_shop_decides_at(old)

    through_one(f"{endpoint}/edit", url=new.url, **form)
    the_shop_decides_at(new)
    assert len(asked_at(old)) == 2

    shop.secret = through_one(f"{endpoint}/rotate", admin.secret_from)
    the_shop_decides_at(new)

    through_one(f"{endpoint}/remove")
    unasked = shop.sell(api)
    api.until(unasked, status="closed")
    assert shop.state(unasked) == "unpaid"
