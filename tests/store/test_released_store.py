"""What release 0.1.0 stored opens whole. released/trade.py wrote it, on that release's own code."""

import gzip
import json
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import JSON, MetaData, func, insert, select, update

from tests.store.test_poolers import open_store
from tests.support.browser import signed_in_client
from tests.support.waiting import eventually
from webapp.clock import host_now
from webapp.doctor import database as doctor
from webapp.doctor.findings import Verdict
from webapp.store.migrate import alembic_config, migrate
from webapp.store.tables.webhooks import webhook_endpoints
from webapp.workers.supervisor import Workers

REASONS = {
    *("provider_unreachable", "unsettled", "paid_after_close", "amount_mismatch", "overpaid"),
    *("unmatched_payment", "refund_failed", "on_hold", "processing_error"),
}
MEANT_TO_CHANGE = ["/orders/accepted.balance: 40 became 0"]  # nothing is owed once short money is accepted
KINDS = {
    ("orders", "status"): {"pending", "closing", "paid", "confirmed", "closed"},
    ("cases", "reason"): REASONS,
    ("payments", "source"): {"callback", "report"},
    ("refunds", "kind"): {"orderwatch", "provider", "elsewhere"},
    ("refunds", "state"): {"pending", "succeeded", "failed"},
    ("bulk_jobs", "action"): {"close", "extend", "requery", "reopen"},
    ("bulk_jobs", "state"): {"preview", "running", "finished"},
    ("webhook_deliveries", "state"): {"pending", "delivered", "exhausted"},
}


@pytest.fixture
def released(database_url, set_clock):
    """The store as 0.1.0 left it a moment ago, and the dump that it was filled from."""
    file = Path(__file__).with_name("released") / f"{database_url.partition(':')[0]}.json.gz"
    dump = json.loads(gzip.decompress(file.read_bytes()))
    with open_store(database_url) as database:
        database.write(lambda tx: fill(tx, dump["rows"]), seconds=None)
    set_clock(dump["now"] - host_now())
    return dump


def fill(tx, rows):
    command.upgrade(alembic_config(tx), "0001")
    (schema := MetaData()).reflect(tx.connection)
    for name in filter(rows.get, rows):
        table = schema.tables[name]
        for column in table.c:
            column.type = JSON(none_as_null=True) if isinstance(column.type, JSON) else column.type
        if name != "instances":  # or a slow test would be taken for an outage
            tx.execute(insert(table), rows[name])
        if tx.on_postgres and (serial := table.autoincrement_column) is not None:
            tx.execute(select(func.setval(func.pg_get_serial_sequence(name, serial.name), func.max(serial))))


def differences(old, new, path):
    """Today's answers may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [it for key in old for it in differences(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [it for pair in zip(old, new, strict=True) for it in differences(*pair, path)]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_it_reads_the_same_and_its_unfinished_work_is_done(
    released, database_url, open_shop, receiver, monkeypatch
):
    rows, said = released["rows"], []
    for (table, column), kinds in KINDS.items():
        assert {row[column] for row in rows[table]} >= kinds
    with open_store(database_url) as database:
        migrate(database, said.append)
        database.write(lambda tx: tx.execute(update(webhook_endpoints).values(url=receiver.url)))
    assert said[0].startswith("Upgrading the database, step 1 of") and said[-1].startswith("Upgraded")

    with monkeypatch.context() as patch:
        patch.setattr(Workers, "start", lambda _: None)
        shop = open_shop(database_url)
    shop.key = released["key"]
    answers = released["answers"].items()
    changed = [it for path, old in answers for it in differences(old, shop.ok("GET", path), path)]
    assert changed == MEANT_TO_CHANGE
    console = signed_in_client(shop.url, "Ada")
    pages = ["/", "/orders", "/stuck", "/bulk", "/admin/audit", "/webhooks/1", "/webhooks/2"]
    pages += [f"/orders/{order['number']}" for order in rows["orders"]]
    pages += [f"/bulk/{job['id']}" for job in rows["bulk_jobs"]]
    assert [page for page in pages if console.get(shop.url + page).status_code != 200] == []
    assert "Rang the buyer" in console.get(f"{shop.url}/orders/held").text

    for number in ("closing", "unreachable"):
        shop.gateway.open(number, 100, "USD")
    shop.workers.start()
    for number in ("overdue", "queued", "closing", "unreachable"):
        shop.until(number, status="closed")
    assert shop.act("short", "accept")["status"] == "paid"
    eventually(lambda: released["undelivered"] in {it["data"].get("number") for it in receiver.accepted()})
    eventually(lambda: [order["number"] for order in shop.orders(q="王小明")] == ["pending"])
    assert [it for it in doctor.examine(shop.settings) if it.verdict == Verdict.FAULT] == []
