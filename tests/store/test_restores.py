"""Back up, go on, restore, go on: judged by the gateway's books, a receiver and a reader of the feed."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.store.test_backup import command
from tests.support.asked_shop import AskedShop
from tests.support.databases import Postgres
from tests.support.money import paid_after_close, pay
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.access import keys, users
from webapp.providers.gateway import Gateway


class Route:
    """Each gives the store's `url`, and `restore` gives the restored one's."""

    def __init__(self, folder, request):
        self.folder, self.request = folder, request
        self.url = f"sqlite:///{folder}/orderwatch.db"


class OurCommands(Route):
    def back_up(self):
        assert command(self.folder, "backup", self.folder / "backup").exit_code == 0

    def restore(self, shop):
        shop.stop()
        assert command(self.folder, "restore", self.folder / "backup", "--yes").exit_code == 0
        return self.url


class BackupFileUsedAsItIs(OurCommands):
    def restore(self, shop):
        shop.stop()
        return f"sqlite:///{self.folder}/backup"


class PgRestoreElsewhere(Route):
    def __init__(self, folder, request):
        super().__init__(folder, request)
        self.server = request.getfixturevalue("postgres")
        self.url = self.server.new_database()

    def run(self, program, *arguments):
        subprocess.run([self.server.bin / program, *arguments], check=True)

    def back_up(self):
        self.run("pg_dump", "-Fc", "-f", self.folder / "dump", self.url)

    def restore(self, shop):
        shop.stop()
        self.run("pg_restore", "-d", url := self.server.new_database(), self.folder / "dump")
        return url


class PgRestoreInPlace(PgRestoreElsewhere):
    """Under an instance that has not stopped, and has no background work to notice it first."""

    def restore(self, shop):
        shop.workers.stop()
        self.run("pg_restore", "--clean", "--single-transaction", "-d", self.url, self.folder / "dump")
        before = shop.ok("GET", "/events?limit=1000")["next"]
        assert shop.events(shop.place())[0]["id"] > before + 1000
        shop.stop()
        return self.url


class BaseBackup(PgRestoreElsewhere):
    def __init__(self, folder, request):
        Route.__init__(self, folder, request)
        self.server = Postgres()
        request.node.addfinalizer(self.server.remove)
        self.url = self.server.url()

    def back_up(self):
        self.run("pg_basebackup", "-d", self.url, "-D", self.folder / "base", "--no-sync", "-c", "fast")

    def restore(self, shop):
        shop.stop()
        self.server.stop()
        shutil.rmtree(self.server.folder)
        shutil.move(self.folder / "base", self.server.folder)
        (self.server.folder / f".s.PGSQL.{self.server.port}.lock").unlink()
        if self.server.user:
            subprocess.run(["chown", "-R", self.server.user, self.server.folder], check=True)
        self.server.start()
        return self.url


@pytest.fixture(params=[OurCommands, BackupFileUsedAsItIs, PgRestoreElsewhere, PgRestoreInPlace, BaseBackup])
def route(request, tmp_path):
    return request.param(tmp_path, request)


@contextmanager
def refund_requests(monkeypatch):
    sent, refund = [], Gateway.refund
    monkeypatch.setattr(Gateway, "refund", lambda it, request: sent.append(request) or refund(it, request))
    yield sent


def closes(events):
    return {event["data"]["number"] for event in events if event["type"] == "order.closed"}


def as_the_docs_say(requests):
    """The events that are left after dropping repeated ids and older versions."""
    ids, versions = set(), {}
    for request in requests:
        data, is_new = request.json["data"], request.headers["webhook-id"] not in ids
        ids.add(request.headers["webhook-id"])
        if is_new and data["version"] >= versions.get(data["number"], 0):
            versions[data["number"]] = data["version"]
            yield request


def test_nothing_is_paid_twice_and_no_later_event_is_missed(route, open_shop, new_receiver, monkeypatch):
    shop = open_shop(route.url)
    receiver = new_receiver().subscribe(shop)
    late, kept = paid_after_close(shop), shop.place()
    asked = AskedShop(new_receiver(), shop)
    assert shop.order(kept)["version"] == 1
    route.back_up()

    shop.act(late, "refund")
    lost = shop.new_order()
    shop.ok("POST", "/orders", lost, 201)
    for number in (kept, lost["number"]) * 3:
        seen_version = shop.act(number, "extend", seconds=60)["version"]
    feed = shop.ok("GET", "/events?limit=1000")
    eventually(lambda: {it["id"] for it in receiver.accepted()} == {it["id"] for it in feed["events"]})

    restored = open_shop(route.restore(shop), gateway=shop.gateway)
    restored.key = shop.key
    with refund_requests(monkeypatch) as sent:
        assert restored.act(late, "refund")["refunded"] == 100
    assert (len(shop.gateway.refunds), shop.gateway.payments[late].refunded) == (1, 100)
    assert sent[0].repeated, "Stripe forgets an id after a day, so it has to be looked up first"
    restored.ok("POST", "/orders", lost, 201)
    for number in (kept, lost["number"]):
        version = restored.order(number)["version"]
        assert restored.act(number, "close", version=version)["version"] > seen_version
        assert asked.asked_about(number)[0]["data"]["version"] > seen_version
    wanted = {kept, lost["number"]}
    eventually(lambda: closes(restored.ok("GET", "/events", after=feed["next"])["events"]) == wanted)
    eventually(lambda: closes(receiver.accepted()) >= wanted)
    assert closes(request.json for request in as_the_docs_say(receiver.requests)) >= wanted
    restored.stop()


def test_a_second_refund_of_a_payment_is_paid_and_an_ordinary_restart_leaps_nothing(open_shop, database_url):
    shop = open_shop(database_url)
    number = shop.place_with_attempt()
    pay(shop, number, 130)
    shop.act(number, "refund")
    shop.stop()

    again = open_shop(database_url, gateway=shop.gateway)
    order = again.act(number, "cancel", 200)
    again.act(number, "refund")

    assert sorted(refund.amount for refund in shop.gateway.refunds.values()) == [30, 100]
    assert order["version"] < 20 and again.ok("GET", "/events")["next"] < 100


def test_a_restore_names_who_comes_back_before_it_asks(open_shop, tmp_path):
    shop = open_shop()
    shop.add_key("viewer")
    for name in ("Kept", "Gone"):
        shop.add_user(name, "agent")
    command(tmp_path, "backup", tmp_path / "backup")
    shop.database.write(lambda tx: keys.revoke(tx, TESTER, keys.find(tx, "viewer").id))
    shop.database.write(lambda tx: users.remove(tx, TESTER, "Gone"))
    shop.add_key("shop")

    before, after = command(tmp_path, "restore", tmp_path / "backup").output.split("These stop working")

    returning = [line.split()[1] for line in before.splitlines() if "comes back" in line]
    assert returning == ["viewer", "Gone"]
    assert "person Kept (agent)\n" in before and "key shop" in after and "Replace everything" in after
