"""Stories in which one payment is told of twice, or an order is paid in two ways."""

from datetime import UTC, datetime, timedelta

import gevent

from chaos.people import PATIENCE, Buyer
from chaos.shop import receipt
from tests.support.waiting import eventually

SKEWS = (None, 0, 2, -2, 8 * 3600, -8 * 3600)  # seconds; with None the gateway gives no time


class Payer(Buyer):
    def pays_and_the_shop_reports_it_too(self):
        """The provider calls the shop back, and Orderwatch as well."""
        self._wait_until(-2 * self.luck)
        if self._pay_by_card(self.sale.amount):
            own_id = {"reference": f"own-{self.sale.number}"}
            transaction = {"reference": self.gateway.payments[self.sale.number].transaction_id}
            report = self._dice.choice([transaction, own_id, own_id | {"provider": "gw"}])
            self._call_back_and_report(report | self._dice.choice([{}, {"amount": self.sale.amount}]))
            self._work_the_case(separate=False)

    def pays_by_card_and_by_transfer(self):
        self._pay_both_ways(self.sale.amount, self.sale.amount)

    def pays_part_by_card_and_the_rest_in_cash(self):
        part = self.sale.amount // self._dice.choice([2, 3])
        self._pay_both_ways(part, self.sale.amount - part)

    def returns_some_of_the_goods(self):
        self.pays()
        if self.sale.paid_in_time:
            eventually(lambda: self._read()["status"] == "confirmed", within=PATIENCE, every=3)
            self.sale.returned_in_dashboard = self.sale.amount // 3
            self.gateway.refund_in_dashboard(self.sale.number, self.sale.returned_in_dashboard)
            for _ in range(2):
                self.rig.notify(self.sale.number)

    def _pay_both_ways(self, by_card, directly):
        self._wait_until(-3 * self.luck)
        if self._pay_by_card(by_card):
            self.row.taken = directly
            report = {"reference": receipt(self.sale.number)} | self._dice.choice([{}, {"separate": True}])
            self._call_back_and_report(report | self._dice.choice([{}, {"amount": directly}]))
            self.row.reported = True
            self._work_the_case(separate=True)

    def _pay_by_card(self, amount):
        """With or without an attempt, and by a clock that is wrong."""
        number = self.sale.number
        if self.row.status != "unpaid":
            return False
        payment = self.gateway.payments.get(number) or self.gateway.open(number, amount, "USD")
        self.sale.paid_in_time = self.gateway.pay(number, amount)
        if self.sale.paid_in_time:
            skew = self._dice.choice(SKEWS)
            payment.paid_at = None if skew is None else payment.paid_at + timedelta(seconds=skew)
            self.shop.mark_paid(number)
        return self.sale.paid_in_time

    def _call_back_and_report(self, report):
        """Each once or twice, in any order."""
        messages = [lambda: self.rig.notify(self.sale.number)] * self._dice.randint(1, 2)
        messages += [lambda: self._tell("pay", **report)] * self._dice.randint(1, 2)
        for sending in [gevent.spawn_later(self._dice.random() / 2, each) for each in messages]:
            sending.get()
        payment = self.gateway.payments[self.sale.number]
        payment.paid_at = payment.paid_at or datetime.now(UTC)  # its statement needs a date

    def _work_the_case(self, separate):
        """Staff trust the Refund button. Before they send money by hand, they look at the bank's books."""
        if "unclear_payment" in self._read()["stuck"]:
            self._act("clarify", 200, 409, separate=separate)  # 409: an earlier try got through
        order = self._read()
        if order["to_refund"]:
            self._refund()
        elif "overpaid" in order["stuck"]:
            came = order["received"] == self.gateway.payments[self.sale.number].amount + self.row.taken
            self.row.given_back = -order["balance"] * came
            self._act("settle", 200, 409, reference="ticket", outcome="returned" if came else "never_came")
