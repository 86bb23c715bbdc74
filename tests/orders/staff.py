"""Honest staff. They trust the Refund button, and say nothing else that they know to be untrue."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from chaos.truth import shown
from tests.orders.machine import STAFF
from tests.orders.trade import PRICE, Trade, numbers
from webapp.actions.unmatched_money import attaching
from webapp.clock import MINUTE
from webapp.orders import review
from webapp.payments import moving, refunds, reports
from webapp.store.tables.orders import cases
from webapp.verbs import acknowledging, lifecycle, outcomes

CURRENCIES = ("USD", "EUR")
DECISIONS = ["refund", "clarify", "give_by_hand", "correct", "accept", "keep", "take_the_rest", "move"]
BUTTONS = {
    "close": lambda book, order: lifecycle.close(book, order, None),
    "force": lambda book, order: lifecycle.force_close(book, order, None),
    "requery": lifecycle.requery,
    "confirm": lambda book, order: lifecycle.confirm(book, order, None),
    "reopen": lambda book, order: lifecycle.reopen(book, order, [], MINUTE, None),
    "acknowledge": lambda book, order: acknowledging.acknowledge(book, order, None, None),
}


class Staff(Trade):
    @rule(number=numbers, button=st.sampled_from(list(BUTTONS)))
    def staff_press(self, number, button):
        self.act(number, BUTTONS[button])

    @rule(number=numbers, decisions=st.lists(st.sampled_from(DECISIONS), min_size=1, max_size=3))
    def staff_decide(self, number, decisions):
        for decision in decisions:
            getattr(self, decision)(number, self.read(number))

    def staff_attach(self):
        for case in self.open_cases(cases.c.payment_id.is_not(None)):
            self.act(self.cards[case.payment_id.removeprefix("gw:txn ")], attaching(case.id))

    def has_checked(self, number, order):
        """Against the bank's and the provider's books."""
        for currency in CURRENCIES:
            it, truth = shown(order, currency), self.truths[number, currency]
            if (it.received, it.refunded) != (truth.paid, truth.got_back) or truth.disputed:
                return False
        return all(refund["state"] != "pending" for refund in order["refunds"])

    def settle(self, number, outcome):
        return self.act(number, lambda book, order: outcomes.settle(book, order, "ticket", outcome))

    def refund(self, number, order):
        """Unless the page lacks a return that they made themselves."""
        if all(shown(order, c).refunded >= self.truths[number, c].got_back for c in CURRENCIES):
            self.act(number, lambda book, order: refunds.request(book, order, None))

    def clarify(self, number, order):
        for each in order["transactions"]:
            if (name := each["reported_as"]) and "unclear_payment" in order["stuck"]:
                other = self.reported_card.get(name) != each["transaction_id"]
                self.act(number, lambda book, it, o=other, n=name: reports.clarify(book, it, o, n))

    def give_by_hand(self, number, order):
        if self.has_checked(number, order) and self.settle(number, "returned"):
            after = self.read(number)
            for currency in CURRENCIES:
                given = shown(after, currency).refunded - shown(order, currency).refunded
                self.truths[number, currency].given_back += given

    def correct(self, number, order):
        """What the page would give back never came, or has gone back by hand already."""
        truth, spare = self.truths[number, "USD"], order["money"][0]["to_give_back"]
        if (
            spare
            and all(each.arrived or each.may_be_lost() for each in self.mail)
            and len(order["money"]) == 1
        ):
            if order["received"] - truth.paid == spare:
                self.settle(number, "never_came")
            elif (order["received"], order["refunded"] + spare) == (truth.paid, truth.got_back):
                self.settle(number, "returned")

    def accept(self, number, order):
        if self.has_checked(number, order) and self.act(number, lambda b, o: outcomes.accept(b, o, None)):
            for currency in CURRENCIES:
                truth = self.truths[number, currency]
                truth.price = min(truth.price, truth.held)
                truth.kept = max(truth.held, PRICE if currency == "USD" else 0) - truth.price

    def keep(self, number, order):
        checked = self.has_checked(number, order)
        if checked and self.act(number, lambda book, order: outcomes.keep_and_close(book, order, None)):
            for currency in CURRENCIES:
                truth = self.truths[number, currency]
                truth.kept = max(truth.kept, truth.held)

    def take_the_rest(self, number, order):
        if self.has_checked(number, order) and self.settle(number, "rest_paid"):
            self.transfers[number].append(rest := order["money"][0]["still_to_pay"])
            self.truths[number, "USD"].paid += rest

    def move(self, number, order):
        """The buyer says that what is spare was meant for their other order."""
        other, spare = "B" if number == "A" else "A", order["money"][0]["to_give_back"]
        if not (spare and self.has_checked(number, order)) or "unclear_payment" in order["stuck"]:
            return

        def work(book):
            both = book.lock_numbers("AB")
            moving.move(book, both[number], both[other], spare, "USD", None)
            for each in both.values():
                review.review(book, each)

        self.change(STAFF, work)
        self.mixed |= {"A", "B"}
        self.truths[number, "USD"].paid -= spare
        self.truths[other, "USD"].paid += spare
