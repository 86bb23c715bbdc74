import random
import time
from collections import Counter
from datetime import UTC, datetime

import gevent
from gevent.pool import Pool

from tests.support.waiting import eventually

BUYERS = 2_000
WAVE = 250


def test_buyers_who_pay_around_their_deadlines_are_paid_or_cannot_pay(shop):
    draw, gateway = random.Random(2027), shop.gateway
    shop.set_stock("ticket", BUYERS)
    callbacks = Pool()

    def buyer(number, pays_at, callback_delays):
        gevent.sleep(pays_at - time.time())
        if gateway.pay(number):
            for delay in callback_delays:
                callbacks.add(gevent.spawn_later(delay, shop.notify, number))

    for _ in range(BUYERS // WAVE):
        start = time.time() + 0.5
        orders, buyers = [], []
        for _ in range(WAVE):
            deadline = start + draw.random() * 0.8
            due = datetime.fromtimestamp(deadline, UTC).isoformat()
            order = shop.new_order(
                deadline=due, payment={"provider": "gw"}, items=[{"sku": "ticket", "quantity": 1}]
            )
            gateway.open(order["number"], 100, "USD")
            delays = draw.choice([[], [0], [0, 0], [draw.random()], [0, draw.random()]])
            orders.append(order)
            buyers.append((order["number"], deadline + draw.uniform(-0.2, 0.2), delays))
        shop.place_many(orders)
        gevent.joinall([gevent.spawn(buyer, *each) for each in buyers], raise_error=True)
    callbacks.join(raise_error=True)
    eventually(
        lambda: sum(shop.stats()["orders"][status] for status in ("paid", "closed")) == BUYERS, within=90
    )

    ours = {order["number"]: (order["status"], order["received"], order["stuck"]) for order in shop.orders()}
    expected = {"paid": ("paid", 100, []), "closed": ("closed", 0, [])}
    assert ours == {number: expected[payment.state] for number, payment in gateway.payments.items()}
    outcomes = Counter(status for status, _, _ in ours.values())
    assert shop.stock("ticket") == (BUYERS, outcomes["paid"])
    assert shop.stats()["rescued"] > 0
