"""At rest, an order's money is the truth or is before a person, and no buyer was paid twice.

PROMISE_EXAMPLES=2000 and `--timeout 0` make a long run, with a fresh seed.
"""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, run_state_machine_as_test

from chaos.truth import judge, shown
from tests.orders.machine import runs
from tests.orders.staff import CURRENCIES, Staff
from tests.orders.trade import CARDS, TRANSFERS
from webapp.clock import HOUR
from webapp.providers.protocol import RefundState

payments = st.fixed_dictionaries(CARDS) | st.fixed_dictionaries(TRANSFERS)


class TrueMoney(Staff):
    @initialize(lists_refunds=st.booleans(), first=st.lists(payments, min_size=1, max_size=3))
    def buyers_begin(self, lists_refunds, first):
        self.provider.lists_refunds = lists_refunds
        for each in first:
            (self.buyer_pays_by_card if "skew" in each else self.buyer_pays_by_transfer)(**each)

    def teardown(self):
        """A case must not hide a wrong sum for good, so staff work the queue, and all is judged again."""
        self.come_to_rest()
        if stuck := [number for number in "AB" if self.read(number)["stuck"]]:
            for number in stuck:
                self.staff_press(number, "acknowledge")
                self.staff_decide(number, ["clarify", "refund", "correct", "give_by_hand"])
            self.come_to_rest()

    def come_to_rest(self):
        for _ in range(3):
            self.time_passes(HOUR)
            self.provider_is_called(up=True, recorded=True)
            self.refunds_are_sent(RefundState.SUCCEEDED, reply_lost=False)
            self.staff_attach()
            for which, message in enumerate(self.mail):
                if not (message.arrived or message.may_be_lost()):
                    self.message_arrives(which)
        for number in "AB":
            order = self.read(number)
            for currency in CURRENCIES:
                truth = self.truths[number, currency]
                wrong = list(judge(truth, shown(order, currency)))
                assert not wrong, f"{number} in {currency}: {wrong}\n{truth}\n{order}"


def card(amount, attempt=True, says=None, at_once=True):
    return ("buyer_pays_by_card", "A", amount, "USD", attempt, None, says, True, at_once)


def transfer(amount, says="separate"):
    return ("buyer_pays_by_transfer", "A", amount, says, True, True)


def decide(*decisions):
    return ("staff_decide", "A", decisions)


def dashboard(amount, which=0, at_once=True):
    return ("card_is_refunded_in_the_dashboard", which, amount, at_once)


CANCEL, FIRST_MESSAGE = ("shop_cancels_and_refunds", "A", True, True), ("message_arrives", 0)
CONFIRM = [("staff_press", "A", "confirm"), ("time_passes", HOUR), ("provider_is_called", True, True)] * 2
# What a short run may not reach.
STORIES = {
    "an own id, and an undated callback": [card(100, False, "own id"), FIRST_MESSAGE, decide("refund")],
    "a card, then a transfer that says nothing": [card(100), transfer(100, "own id")],
    "the shop's total is on another payment": [transfer(100), card(150), decide("refund"), CANCEL],
    "a refund's news overtakes its payment's": [card(100, False, "provider"), CANCEL, ("message_arrives", 2)],
    "by hand, then the whole card": [card(40), card(150), decide("give_by_hand"), dashboard(100, 1), CANCEL],
    "by hand, then in the dashboard": [card(150), decide("give_by_hand"), dashboard(40)],
    "in the dashboard while ours waits": [card(150), decide("refund"), *CONFIRM, dashboard(40)],
    "a refund that nobody tells of": [card(100), dashboard(100, at_once=False)],
}


@pytest.mark.parametrize("lists_refunds", [True, False], ids=["notices", "totals"])
def test_the_money_is_true_after_each_story(database, lists_refunds, subtests):
    for name, steps in STORIES.items():
        with subtests.test(name):
            machine = TrueMoney(database)
            machine.buyers_begin(lists_refunds, [])
            for step, *arguments in steps:
                getattr(machine, step)(*arguments)
            machine.teardown()


def test_the_money_is_true(database):
    run_state_machine_as_test(lambda: TrueMoney(database), settings=runs(100, steps=14))
