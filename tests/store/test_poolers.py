from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import event, text

from tests.support.pgbouncer import pooled
from webapp.doctor import database as doctor
from webapp.doctor.findings import Verdict
from webapp.settings import Settings
from webapp.store.database import Database
from webapp.store.engines import POSTGRES_READER
from webapp.store.migrate import migrate

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
LEFT_BEHIND = """
    SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val
      AND name NOT IN ('application_name', 'client_encoding')  -- PgBouncer sets these for each client
    UNION ALL SELECT name FROM pg_prepared_statements
"""


def open_store(url):
    return closing(Database(Settings(database_url=url).database))


def faults(url):
    found = doctor.examine(Settings(database_url=url))
    return " ".join(str(each) for each in found if each.verdict == Verdict.FAULT)


def test_a_shop_runs_in_transaction_mode_and_leaves_nothing_for_other_clients(open_shop, database_url):
    with pooled(database_url, size=3) as url, ExitStack() as others:
        shop = open_shop(url)
        numbers = [shop.place_with_attempt(timeout_seconds=0.3) for _ in range(12)]
        for number in numbers:
            shop.until(number, status="closed")
        events = shop.ok("GET", "/events?limit=1000")["events"]
        assert {it["data"]["number"] for it in events if it["type"] == "order.closed"} == set(numbers)
        assert not faults(url)
        assert "through a pooler" in str(list(doctor.examine(shop.settings)))
        shop.stop()

        for n in range(3):  # each keeps its transaction open, so together they get every session
            other = others.enter_context(psycopg.connect(url))
            assert other.execute(LEFT_BEHIND).fetchall() == []
            other.execute(f"CREATE TABLE theirs_{n} (id int)")


def test_both_routes_give_the_same_settings_and_a_direct_one_sends_nothing_more(database_url):
    def settings(tx, wanted):
        return {name: tx.execute(text(f"SHOW {name}")).scalar() for name in wanted}

    def statements_sent(url):
        with open_store(url) as database:
            wanted = {
                "transaction_isolation": "read committed",
                "enable_seqscan": "off",
                "lock_timeout": "8s",
            }
            assert database.write(lambda tx: settings(tx, wanted)) == wanted
            sent = []
            with database.read() as tx:
                event.listen(tx.connection.engine, "before_cursor_execute", lambda *given: sent.append(1))
            with database.read() as tx:
                assert settings(tx, POSTGRES_READER) == POSTGRES_READER
            return len(sent) - len(POSTGRES_READER)

    with pooled(database_url) as url:
        assert (statements_sent(database_url), statements_sent(url)) == (0, 1)


def test_the_doctor_names_a_route_that_cannot_work(database_url):
    with open_store(database_url) as database:
        migrate(database)
        database.write(lambda tx: tx.execute(text("CREATE ROLE onlooker LOGIN IN ROLE pg_read_all_data")))

    assert "takes no writes" in faults(database_url.replace("postgres@", "onlooker@"))
    with pooled(database_url, "statement") as url:
        assert "statement pooling" in faults(url)
