"""Buyers and staff. Each order gets one story; what its people are told goes into its `Sale`."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import gevent

from chaos.checker import Sale
from chaos.rig import GIVE_UP_SECONDS


def rfc3339(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


class Buyer:
    def __init__(self, rig, sale, luck):
        self.rig, self.gateway, self.sale, self.luck = rig, rig.gateway, sale, luck

    def pays(self):
        self._wait_until(-2 - 3 * self.luck)
        if self._pay():
            self.rig.notify(self.sale.number)

    def pays_and_the_callback_comes_twice(self):
        self.pays()
        self.rig.notify(self.sale.number)

    def pays_and_the_callback_is_lost(self):
        self._wait_until(-2 * self.luck)
        self._pay()

    def pays_at_the_last_moment(self):
        self._wait_until(self.luck - 0.3)
        if self._pay():
            gevent.sleep(2)
            self.rig.notify(self.sale.number)

    def is_still_paying_at_the_deadline(self):
        if self.gateway.payments[self.sale.number].state == "open":
            self.gateway.set_state(self.sale.number, "processing")
            self._wait_until(3)
            if self.luck < 0.5:
                self._pay()
            else:
                self.gateway.set_state(self.sale.number, "open")

    def pays_the_shop_itself(self):
        self._wait_until(2 * self.luck - 1.5)
        self.sale.reported = self.sale.amount
        if self._act("pay", 200, 202, reference=f"cash-{self.sale.number}").status == 200:
            self.sale.paid_in_time = True
        elif self.rig.read(f"/orders/{self.sale.number}")["stuck"]:
            self._reopen()

    def asks_for_more_time(self):
        self._wait_until(self.luck - 0.8)
        later = round(time.time() + 10, 3)
        if self._act("extend", 200, 409, 422, deadline=rfc3339(later)).status == 200:
            self.sale.deadline = later

    def pays_while_staff_close_it(self):
        payment = gevent.spawn_later(self.luck / 2, self._pay)
        self.sale.close_asked = True
        self.sale.told_closed = self._act("close", 200, 202, 409).status == 200
        payment.get()

    def pays_too_little(self):
        if self.gateway.pay(self.sale.number, amount=self.sale.amount // 2):
            self.rig.notify(self.sale.number)
            self._refund()

    def pays_after_the_close(self):
        self._wait_until(1)
        give_up = time.monotonic() + 3 * GIVE_UP_SECONDS
        while self.gateway.payments[self.sale.number].state != "closed" or not self._is_closed():
            assert time.monotonic() < give_up, f"{self.sale.number} never closed"
            gevent.sleep(3)
        self.gateway.set_state(self.sale.number, "paid")
        self.rig.notify(self.sale.number)
        if self.luck < 0.5:
            self._reopen()
        else:
            self._refund()

    def _is_closed(self):
        self.sale.told_closed = self.rig.read(f"/orders/{self.sale.number}")["status"] == "closed"
        return self.sale.told_closed

    def _pay(self):
        self.sale.paid_in_time = self.gateway.pay(self.sale.number)
        return self.sale.paid_in_time

    def _reopen(self):
        self.sale.reopen_asked = True
        self._act("reopen", 200, 409)  # 409: an earlier try got through

    def _refund(self):
        """Two admins click at once."""
        for click in [gevent.spawn(self._act, "refund", 200, 202, 409) for _ in range(2)]:
            click.get()

    def _act(self, action, *expected, **body):
        response = self.rig.call("POST", f"/orders/{self.sale.number}/{action}", body)
        assert response.status in expected, (self.sale.number, action, response.data)
        return response

    def _wait_until(self, seconds_after_deadline):
        gevent.sleep(max(self.sale.deadline + seconds_after_deadline - time.time(), 0))


class Story(NamedTuple):
    percent: int
    has_attempt: bool
    play: Callable[[Buyer], None] | None = None
    stays_open: bool = False


STORIES = [
    Story(60, False),
    Story(1, False, stays_open=True),
    Story(12, True),
    Story(6, True, Buyer.pays),
    Story(1, True, Buyer.pays_and_the_callback_comes_twice),
    Story(8, True, Buyer.pays_and_the_callback_is_lost),
    Story(4, True, Buyer.pays_at_the_last_moment),
    Story(2, True, Buyer.is_still_paying_at_the_deadline),
    Story(1, False, Buyer.pays_the_shop_itself),
    Story(1, False, Buyer.asks_for_more_time),
    Story(1, True, Buyer.asks_for_more_time),
    Story(1, True, Buyer.pays_while_staff_close_it),
    Story(1, True, Buyer.pays_too_little),
    Story(1, True, Buyer.pays_after_the_close),
]


def draw(dice, number, skus):
    """A sale, its story, and a number between 0 and 1 that varies the story."""
    [story] = dice.choices(STORIES, [each.percent for each in STORIES])
    deadline = round(time.time() + dice.uniform(3, 20) + 86_400 * story.stays_open, 3)
    amount, quantity = dice.randint(100, 50_000), dice.randint(1, 3)
    return Sale(number, amount, dice.choice(skus), quantity, deadline, story.stays_open), story, dice.random()


def place(rig, drawn):
    """One order goes by itself, and several as a batch. Returns once all are acknowledged."""
    bodies = [_open(rig, sale, story) for sale, story, _ in drawn]
    if len(bodies) == 1:
        statuses = {rig.call("POST", "/orders", bodies[0]).status}
    else:
        results = rig.call("POST", "/orders/batch", {"orders": bodies}).json()["results"]
        statuses = {result["status_code"] for result in results}
    assert statuses <= {200, 201}, statuses


def _open(rig, sale, story):
    body = {"number": sale.number, "amount": sale.amount, "currency": "USD", "confirm_after_seconds": 5}
    body |= {"deadline": rfc3339(sale.deadline), "items": [{"sku": sale.sku, "quantity": sale.quantity}]}
    if story.has_attempt:
        rig.gateway.open(sale.number, sale.amount, "USD")
        body["payment"] = {"provider": "gw"}
    return body
