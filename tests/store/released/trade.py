"""Runs on release 0.1.0: see make.py. Prints every stored row, and what that release's API answered."""

import json
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from gevent.event import Event
from sqlalchemy import select, update
from webapp.orders.bulk import Action
from webapp.orders.pasted import Reading

from tests.support.databases import Postgres
from tests.support.money import hear, open_cases_after_five_minutes, paid_after_close, pay
from tests.support.receivers import Receiver
from tests.support.shops import Shop
from tests.support.waiting import eventually
from webapp.actions import bulk, casework, quarantine
from webapp.clock import HOUR, MINUTE
from webapp.orders.model import Actor
from webapp.providers.protocol import RefundNotice, RefundState
from webapp.store.tables.base import metadata
from webapp.store.tables.bulk import bulk_jobs
from webapp.store.tables.orders import orders
from webapp.store.tables.webhooks import webhook_deliveries
from webapp.webhooks import pacing

ADA = Actor("user:Ada")
MUG = [{"sku": "mug", "quantity": 1}]


def main(database):
    with ExitStack() as exits:
        folder = Path(exits.enter_context(TemporaryDirectory()))
        url = f"sqlite:///{folder}/orderwatch.db"
        if database == "postgresql":
            exits.callback((server := Postgres()).remove)
            url = server.new_database()
        exits.callback((shop := Shop(url, folder)).stop)
        shop.add_user("Ada", "admin")
        shop.set_stock("mug", 100)
        Receiver().subscribe(shop)
        ordinary_orders(shop)
        money_cases(shop)
        jobs(shop)
        waiting = deliveries(shop)
        stuck_orders(shop)
        shop.crew.stop()
        unfinished_work(shop)
        print(json.dumps(dump(shop) | {"undelivered": waiting}))


def ordinary_orders(shop):
    shop.place(
        number="pending", customer="王小明", items=MUG, metadata={"gift": True}, url="https://shop.example/1"
    )
    shop.place_with_attempt(number="begun", items=MUG)
    shop.until(shop.place(number="timed-out", timeout_seconds=0.01, items=MUG), status="closed")
    shop.until(shop.place_with_attempt(number="abandoned", timeout_seconds=0.2), status="closed")
    for number in ("paid", "confirmed", "held"):
        pay(shop, shop.place_with_attempt(number=number, items=MUG, confirm_after_seconds=3600))
    shop.act("confirmed", "confirm")
    shop.act("held", "hold", reason="Looks odd")
    casework.note_on_order(shop.services, ADA, "held", "Rang the buyer")
    shop.act(shop.place(number="reported"), "pay", reference="wire-1")
    shop.act(shop.place(number="reopened", items=MUG), "close", reason="By mistake")
    shop.act("reopened", "reopen")
    shop.ok("PATCH", f"/orders/{shop.place(number='amended')}", {"amount": 250, "items": MUG})


def money_cases(shop):
    for number, amount in (("short", 60), ("accepted", 60), ("overpaid", 150)):
        pay(shop, shop.place_with_attempt(number=number), amount)
    pay(shop, shop.place_with_attempt(number="foreign"), 100, "EUR")
    shop.act("accepted", "accept")
    for number in ("late", "refunded", "settled", "refund-refused", "refund-pending", "refunded-there"):
        paid_after_close(shop, number=number)
    shop.act("refunded", "refund")
    shop.act("settled", "settle", reference="cash")
    theirs = shop.gateway.payments["refunded-there"].transaction_id
    hear(shop, RefundNotice(theirs, "re_1", RefundState.SUCCEEDED, 100))
    for number, outcome in (("refund-refused", "failed"), ("refund-pending", "pending")):
        shop.gateway.refund_outcome = outcome
        shop.call("POST", f"/orders/{number}/refund")
    for reference in ("stray", "dismissed"):
        shop.gateway.open(reference, 70, "USD")
        pay(shop, reference)
    cases = [case for case in open_cases_after_five_minutes(shop) if case["reason"] == "unmatched_payment"]
    shop.ok("POST", f"/cases/{cases[1]['id']}/dismiss")
    casework.assign(shop.services, ADA, cases[0]["id"], "Ada", None, "Mine")


def job(shop, action, *numbers, start=True):
    job_id = bulk.preview(shop.services, ADA, Action(action), Reading(list(numbers)))
    if start:
        bulk.start(shop.services, ADA, job_id, HOUR)
    return job_id


def jobs(shop):
    shop.place_with_attempt(number="in-bulk")
    for action in ("extend", "requery", "close", "reopen"):
        job(shop, action, "in-bulk", "confirmed", "no-such-order")
        eventually(lambda: all(values(shop, bulk_jobs.c.finished_at)))


def stuck_orders(shop):
    shop.gateway.set_state(shop.place_with_attempt(number="unsettled", timeout_seconds=0.5), "processing")
    eventually(lambda: any(values(shop, orders.c.close_wanted_at, orders.c.number == "unsettled")))
    long_ago = update(orders).values(close_wanted_at=orders.c.close_wanted_at - 11 * MINUTE)
    shop.database.write(lambda tx: tx.execute(long_ago.where(orders.c.number == "unsettled")))
    shop.act("unsettled", "requery")
    shop.until("unsettled", stuck=["unsettled"])
    (broken,) = values(shop, orders.c.id, orders.c.number == shop.place(number="broken"))
    quarantine.set_aside(shop.services, broken, ValueError("staged"))

    told_to_close = Event()

    def hang_at_the_close(path, reference):
        if path == "/close":
            told_to_close.set()
            Event().wait()

    shop.gateway.before = hang_at_the_close
    shop.place_with_attempt(number="closing", timeout_seconds=0.2)
    told_to_close.wait()
    shop.gateway.fault = "down"
    shop.place_with_attempt(number="unreachable", timeout_seconds=0.2)
    shop.until("unreachable", stuck=["provider_unreachable"])


def deliveries(shop):
    """Return the order whose event still waits."""
    failing = Receiver().subscribe(shop, "order.created")
    failing.answer = lambda request: 500
    usual, pacing.GIVE_UP_AFTER = pacing.GIVE_UP_AFTER, 0
    shop.place(number="given-up")
    eventually(lambda: "exhausted" in values(shop, webhook_deliveries.c.state))
    pacing.GIVE_UP_AFTER = usual
    shop.place(number="retried")
    eventually(lambda: values(shop, webhook_deliveries.c.tries, webhook_deliveries.c.status == 500)[1:])
    return "retried"


def unfinished_work(shop):
    job(shop, "close", "pending", start=False)
    bulk.cancel(shop.services, ADA, job(shop, "close", "begun"))
    job(shop, "close", shop.place(number="queued", items=MUG))
    shop.place(number="overdue", timeout_seconds=0.001, items=MUG)


def values(shop, column, *conditions):
    with shop.database.read() as tx:
        return tx.execute(select(column).where(*conditions)).scalars().all()


def dump(shop):
    paths = ["/events?limit=1000", "/stock/mug", *(f"/orders/{each['number']}" for each in shop.orders())]
    answers = {path: shop.call("GET", path).json() for path in (*paths, "/cases", "/stats")}
    with shop.database.read() as tx:
        rows = {it.name: [row._asdict() for row in tx.execute(select(it))] for it in metadata.sorted_tables}
        return {"now": tx.now, "key": shop.key, "rows": rows, "answers": answers}
