from sqlalchemy import func, select, update

from tests.support.waiting import eventually
from webapp.orders.cases import FAILURES_UNTIL_STUCK
from webapp.store.tables.orders import attempts

BACKLOG = 300


def test_orders_that_show_as_stuck_cost_no_more_work_until_their_provider_is_back(shop):
    shop.gateway.fault = "down"
    orders = [shop.new_order(timeout_seconds=0.1, payment={"provider": "gw"}) for _ in range(BACKLOG)]
    for order in orders:
        shop.gateway.open(order["number"], 100, "USD")
    shop.place_many(orders)
    eventually(lambda: shop.stats()["stuck"] == BACKLOG)

    shop.database.write(lambda tx: tx.execute(update(attempts).values(due_at=0)))
    shop.until(shop.place_with_attempt(timeout_seconds=0.1), stuck=["provider_unreachable"])

    with shop.database.read() as tx:
        checks = tx.execute(select(func.sum(attempts.c.checks))).scalar_one()
    assert checks - shop.gateway.calls["/query"] <= FAILURES_UNTIL_STUCK * (BACKLOG + 1)
    shop.gateway.fault = None
    eventually(lambda: shop.stats()["orders"]["closed"] == BACKLOG + 1)
    assert shop.stats()["stuck"] == 0
