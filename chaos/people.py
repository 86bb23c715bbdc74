"""What buyers, the shop and staff do to one order. What they are told goes into its `Sale`."""

import random
import time

import gevent

from chaos.rig import GIVE_UP_SECONDS
from chaos.shop import receipt, rfc3339
from tests.support.waiting import eventually

PATIENCE = 3 * GIVE_UP_SECONDS


class Buyer:
    def __init__(self, rig, shop, sale, luck):
        self.rig, self.gateway, self.shop, self.sale, self.luck = rig, rig.gateway, shop, sale, luck
        self.row = shop.rows[sale.number]
        self._dice = random.Random(luck)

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

    def asks_for_more_time(self):
        self._wait_until(self.luck - 0.8)
        later = round(time.time() + 10, 3)
        if self._act("extend", 200, 409, 422, deadline=rfc3339(later)).status == 200:
            self.sale.earlier_deadline, self.sale.extended_at = self.sale.deadline, time.time()
            self.sale.deadline = later

    def pays_while_staff_close_it(self):
        self._close_during(self._pay)

    def _close_during(self, pay):
        payment = gevent.spawn_later(self.luck**3 / 2, pay)
        self.sale.close_asked = True
        self.sale.told_closed = self._act("close", 200, 202, 409).status == 200
        payment.get()

    def pays_too_little(self):
        if self.gateway.pay(self.sale.number, amount=self.sale.amount // 2):
            self.rig.notify(self.sale.number)
            self._refund()

    def pays_after_the_close(self):
        self._wait_until(1)
        payment = self.gateway.payments[self.sale.number]
        eventually(lambda: payment.state == "closed" and self._is_closed(), within=PATIENCE, every=3)
        self.gateway.set_state(self.sale.number, "paid")
        self.rig.notify(self.sale.number)
        if self.luck < 0.5:
            self._reopen()
        else:
            self._refund()

    def pays_the_shop(self):
        self._wait_until(-3 * self.luck)
        self._pay_the_shop()

    def pays_the_shop_at_the_last_moment(self):
        self._wait_until(self.luck / 10 - 0.07)
        self._pay_the_shop()

    def pays_the_shop_while_staff_close_it(self):
        self._close_during(self._pay_the_shop)

    def gets_more_time_from_the_shop(self):
        """Orderwatch learns of it only from the shop's answer."""
        self.shop.keep_open(self.sale.number, round(self.sale.deadline + self._dice.uniform(0.1, 8), 3))
        if self.luck < 0.5:
            gevent.sleep(max(self.row.kept_until - self.luck - time.time(), 0))
            self._pay_the_shop()

    def cancels_at_the_shop(self):
        self._wait_until(0.1 - 2 * self.luck)
        self.sale.close_asked = True
        if self.shop.cancel(self.sale.number):
            self._tell_unreliably("cancel")

    def pays_the_shop_and_cancels(self):
        """Before or after the confirmation. The shop gives the money back."""
        self._wait_until(-3 * self.luck)
        if not self._pay_the_shop():
            return
        gevent.sleep(self._dice.uniform(0, 8))
        self.sale.close_asked = self.sale.undone = True
        self.shop.cancel(self.sale.number)
        self.row.refunded = self.row.taken
        refunded = self._dice.choice([True, self.row.taken]) if self.row.reported else True
        for _ in range(self._dice.randint(1, 2)):
            self._tell("cancel", refunded=refunded)

    def pays_while_the_shop_cancels(self):
        self.sale.close_asked = self.sale.undone = True
        payment = gevent.spawn_later(self.luck / 10, self.gateway.pay, self.sale.number)
        gevent.sleep(0.05)
        self.shop.cancel(self.sale.number)
        self._tell("cancel")
        if payment.get():
            self.rig.notify(self.sale.number)
            self._refund()

    def pays_while_the_shop_answers(self):
        """The shop has cancelled, and late money reaches Orderwatch before that answer does, if ever."""
        self.sale.undone = True
        with self.rig.endpoint.holding_back_its_answer(self.sale.number, then_lose_it=self.luck < 0.5):
            self._wait_until(0)
            eventually(lambda: self.row.status == "cancelled", within=PATIENCE, every=0.2)
            self.gateway.set_state(self.sale.number, "paid")
            self.rig.notify(self.sale.number)
        order = eventually(self._stuck_or_confirmed, within=PATIENCE, every=3)
        if order["stuck"]:  # otherwise nobody would know, and the checker is left to find it
            if order["status"] != "closed":
                self._tell("cancel")
            self._refund()

    def _stuck_or_confirmed(self):
        order = self._read()
        return (order["stuck"] or order["status"] == "confirmed") and order

    def _pay_the_shop(self):
        if taken := self.shop.take_money(self.sale.number):
            self.row.reported = self._tell_unreliably("pay", reference=receipt(self.sale.number))
        return taken

    def _tell_unreliably(self, action, **body):
        """At once or late, and once, twice or never. Return whether it was told."""
        times = self._dice.choice([0, 1, 2])
        for _ in range(times):
            gevent.sleep(self._dice.choice([0, self._dice.uniform(0, 8)]))
            self._tell(action, **body)
        return times > 0

    def _tell(self, action, **body):
        self._act(action, 200, 202, role="shop", **body)

    def _read(self):
        return self.rig.read(f"/orders/{self.sale.number}")

    def _is_closed(self):
        self.sale.told_closed = self._read()["status"] == "closed"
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

    def _act(self, action, *expected, role="admin", **body):
        response = self.rig.call("POST", f"/orders/{self.sale.number}/{action}", body, role)
        assert response.status in expected, (self.sale.number, action, response.data)
        return response

    def _wait_until(self, seconds_after_deadline):
        gevent.sleep(max(self.sale.deadline + seconds_after_deadline - time.time(), 0))
