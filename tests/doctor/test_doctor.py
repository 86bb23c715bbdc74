import gevent
import pytest
from click.testing import CliRunner
from sqlalchemy import text

from tests.providers.fakes import FAKES, running
from tests.support.processes import environment, run
from tests.support.programs import free_port
from tests.support.redis_servers import CONFIG_REFUSED, RedisCluster, RedisServer
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions.webhooks import add_endpoint
from webapp.cli.main import orderwatch
from webapp.doctor import database, invariants, providers, redis
from webapp.doctor.findings import Verdict
from webapp.orders import tallies
from webapp.settings import Settings
from webapp.webhooks import endpoints

LAMP = [{"sku": "lamp", "quantity": 2}]
BREAKAGES = {
    "UPDATE stock SET held = held + 1": "sum of its holds: not so for lamp",
    "DELETE FROM holds": "sum of its holds: not so for lamp",
    "INSERT INTO holds SELECT id, 'lamp', 0 FROM orders WHERE number = 'late'": "stock: not so for late",
    "DELETE FROM events WHERE type = 'order.closed'": "its event, once: not so for",
    "DELETE FROM events WHERE type = 'order.confirmed'": "its event, once: not so for confirmed",
    "UPDATE events SET type = 'order.closed' WHERE type = 'order.stuck'": "its event, once: not so for late",
    "UPDATE orders SET status = 'paid' WHERE number = 'pending'": "its event, once: not so for pending",
    "UPDATE orders SET close_due_at = NULL": "or a case: not so for pending",
    "UPDATE orders SET confirm_due_at = NULL": "or a case: not so for paid",
    "UPDATE orders SET deadline = closed_at + 1 WHERE number = 'closed'": "deadline: not so for closed",
    "DELETE FROM cases": "has a case: not so for late",
    "UPDATE tallies SET value = 9 WHERE name = 'status:paid'": "status:paid is 9, not 1",
}


def faults(findings):
    found = [each for each in findings if each.verdict is Verdict.FAULT]
    assert all(each.remedy for each in found)
    return " | ".join(f"{each.text} {each.remedy}" for each in found)


def faults_after(shop, *statements):
    def try_out(tx):
        with tx.connection.begin_nested() as trial:
            for statement in statements:
                tx.execute(text(statement))
            found = faults(invariants.check(tx))
            trial.rollback()
        return found

    return shop.database.write(try_out)


def doctor(folder, **settings):
    return CliRunner().invoke(orderwatch, ["doctor"], env=environment(data_dir=folder, **settings))


def test_each_broken_invariant_is_found(shop):
    shop.set_stock("lamp", 100)
    for number in ("pending", "paid", "confirmed", "late"):
        shop.place(number=number, items=LAMP)
    shop.until(shop.place(number="closed", timeout_seconds=0.01, items=LAMP), status="closed")
    shop.act("late", "close")
    for number, status in {"paid": 200, "confirmed": 200, "late": 202}.items():
        shop.act(number, "pay", status, reference=number)
    shop.act("confirmed", "confirm")
    shop.workers.stop()
    shop.database.write(tallies.fold)
    assert not faults(database.examine(shop.settings))

    for statement, told in BREAKAGES.items():
        assert told in faults_after(shop, statement), statement


def test_what_ordinary_shops_do_breaks_no_invariant(shop, receiver):
    shop.set_stock("lamp", 100)
    receiver.answer = lambda request: (200, {}, [b'{"state": "paid"}'])
    add_endpoint(shop.services, TESTER, receiver.url, ["stock.counted"], ask=True)
    for number in ("cod", "cod-paid", "cod-cancelled", "cancelled", "reopened"):
        shop.place(number=number, items=LAMP)
        shop.act(number, "confirm", unpaid=True)
    for number in ("cod-paid", "cancelled", "reopened"):
        shop.act(number, "pay", reference=number)
    shop.act("cod-cancelled", "cancel")
    shop.act("cancelled", "cancel", refunded=True)
    shop.act("reopened", "cancel")
    shop.act("reopened", "reopen")
    shop.act("reopened", "confirm")
    shop.until(shop.place(number="free", amount=0, items=LAMP), status="paid")
    for number in ("stand-in", "named", "refunded"):
        shop.until(shop.place(number=number, timeout_seconds=0.01, items=LAMP), status="paid")
    shop.act("named", "pay", reference="named")
    shop.act("refunded", "cancel", refunded=True)
    receiver.answer = lambda request: gevent.sleep(600)
    shop.until(shop.place(number="waiting", timeout_seconds=0.01, items=LAMP), status="closing")

    assert not faults_after(shop, "SELECT 1")
    unasked = "UPDATE questions SET due_at = NULL", "UPDATE orders SET close_due_at = NULL"
    assert "or a case: not so for waiting" in faults_after(shop, *unasked, "DELETE FROM cases")
    assert "once: not so for cod " in faults_after(shop, "UPDATE orders SET paid_at = 1 WHERE number = 'cod'")
    assert "once: not so for cod-paid " in faults_after(
        shop, "UPDATE orders SET paid_at = NULL WHERE number = 'cod-paid'"
    )


def test_closing_on_nobodys_word_is_a_note_and_a_silent_shop_a_fault(open_shop, receiver):
    shop = open_shop()
    (note,) = [each for each in database.examine(shop.settings) if "without the shop's word" in each.text]
    assert (note.verdict, "--ask" in note.remedy) == (Verdict.NOTE, True)

    endpoint = add_endpoint(shop.services, TESTER, receiver.url, [], ask=True)
    receiver.answer = lambda request: (200, {}, [b'{"state": "closed"}'])
    findings = list(database.examine(shop.settings))
    assert not faults(findings)
    assert note not in findings
    assert len(receiver.requests) == 1

    receiver.stop()
    assert "does not answer: Connection refused [unreachable]" in faults(database.examine(shop.settings))

    number = shop.place(timeout_seconds=0.01)
    eventually(lambda: shop.events(number, "order.stuck"))
    shop.database.write(lambda tx: endpoints.remove(tx, TESTER, endpoint.id))
    assert "with nobody to ask: 1" in faults(database.examine(shop.settings))


def test_a_busy_server_shows_no_fault(shop, database_url, tmp_path):
    shop.set_stock("lamp", 10**6)
    check = gevent.spawn(run, tmp_path, "doctor", database_url=database_url, data_dir=tmp_path)
    while not check.ready():
        shop.place_many([shop.new_order(timeout_seconds=n / 100 + 0.01, items=LAMP) for n in range(10)])
        shop.act(shop.place_with_attempt(items=LAMP), "close")
        assert not faults(database.examine(shop.settings))

    assert (check.get().returncode, check.get().stderr) == (0, "")
    assert "expiry events arrive" in check.get().stdout


def test_never_having_run_is_no_fault(tmp_path, database_url):
    result = doctor(tmp_path, database_url=database_url)
    assert result.exit_code == 0, result.output
    assert "orderwatch serve" in result.output


def test_a_fault_exits_1_with_its_remedy_and_the_other_checks_go_on(tmp_path):
    nowhere = f"hunter2@127.0.0.1:{free_port()}"
    result = doctor(tmp_path, database_url=f"postgres://a:{nowhere}/b", redis_url=f"redis://:{nowhere}")
    assert result.exit_code == 1
    assert result.output.count("FAULT") == result.output.count("Remedy") == 2
    assert "hunter2" not in result.output


def test_a_schema_from_a_later_release_is_a_fault(shop):
    shop.database.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    assert "later release" in faults(database.examine(shop.settings))


def test_missing_expiry_events_and_eviction_are_faults():
    with RedisServer(CONFIG_REFUSED, "maxmemory-policy allkeys-lru") as server:
        found = faults(redis.examine(Settings(redis_url=server.url)))
    assert "notify-keyspace-events" in found
    assert "allkeys-lru" in found


def test_each_node_of_a_cluster_is_tried():
    with RedisCluster() as cluster:
        cluster.nodes[4].client.config_set("maxmemory-policy", "volatile-ttl")
        findings = list(redis.examine(Settings(redis_url=cluster.url)))
    assert sum("expiry events arrive" in each.text for each in findings) == 3
    assert faults(findings).startswith(
        f"Redis {cluster.nodes[4].address}: the eviction policy is volatile-ttl"
    )


@pytest.mark.parametrize("kind", FAKES)
def test_a_provider_is_tried_with_a_query_alone(kind):
    def examine(**changes):
        return faults(providers.examine(Settings(providers={"shop": fake.settings(**changes)})))

    with running(kind) as fake:
        assert not examine()
        assert [call.path for call in fake.log] == ["/query"]
        assert "ORDERWATCH_PROVIDERS__SHOP__" in examine(**fake.wrong_credentials())
        fake.fault = "down"
        assert "503" in examine()
