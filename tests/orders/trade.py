"""Honest buyers, a provider and a shop, who write down what really happens. Their messages are unreliable.

A message waits in `mail`, and may arrive late, out of order and again. Its sender repeats it until it has
arrived once, unless Orderwatch has promised to find out by itself: then it may be lost for good.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from chaos.truth import Truth
from tests.orders.machine import ACCOUNT, PROVIDER, SHOP, STAFF, Machine, Provider
from webapp.api import answers
from webapp.clock import HOUR, MINUTE, SECOND
from webapp.payments import reports
from webapp.payments.attempts import NewAttempt
from webapp.payments.callbacks import record_callback
from webapp.payments.reports import Report
from webapp.providers.protocol import Cause, Money, RefundNotice, RefundState, State
from webapp.queries import listing
from webapp.verbs import lifecycle, placing

PRICE = 100
numbers = st.sampled_from("AAAB")
amounts = st.sampled_from([100, 100, 100, 60, 40, 50, 150])
picks = st.integers(0, 5)
CARDS = {
    "number": numbers,
    "amount": amounts,
    "currency": st.sampled_from(["USD"] * 7 + ["EUR"]),
    "attempt": st.booleans(),
    "skew": st.sampled_from([2 * SECOND, None, 0, -2 * SECOND, 8 * HOUR, -8 * HOUR]),
    "says": st.sampled_from(["own id", "provider", "transaction", "reference", None]),
    "with_amount": st.booleans(),
    "at_once": st.booleans(),
}
TRANSFERS = {
    "number": numbers,
    "amount": amounts,
    "says": st.sampled_from(["own id", "separate", "same words", "mark paid"]),
    "with_amount": st.booleans(),
    "at_once": st.booleans(),
}


def pick(options, which):
    return options[which % len(options)]


@dataclass
class Message:
    deliver: Callable[[], object]
    may_be_lost: Callable[[], bool] = lambda: False
    arrived: bool = False


class TellingProvider(Provider):
    """It gives a running total of refunds, as the gateway does, or lists each, as Stripe does."""

    def __init__(self):
        super().__init__()
        self.lists_refunds, self.disputes = False, {}

    def notices(self, reference):
        txn = f"txn {reference}"
        its = [
            RefundNotice(txn, id, state, n) for id, (r, n, state) in self.refunded.items() if r == reference
        ]
        if state := self.disputes.get(reference):
            amount = self.money[reference].amount
            its.append(RefundNotice(txn, f"dp {reference}", state, amount, cause=Cause.DISPUTE))
        return its

    def gone(self, reference):
        return sum(each.amount for each in self.notices(reference) if each.state != RefundState.FAILED)

    def state(self, reference):
        answer = super().state(reference)
        if self.lists_refunds:
            return replace(answer, refunds=tuple(self.notices(reference)))
        return replace(answer, refunded_total=self.gone(reference))

    def refund(self, id, reference, amount, state):
        disputed = self.disputes.get(reference) in (RefundState.PENDING, RefundState.SUCCEEDED)
        return super().refund(id, reference, amount, RefundState.FAILED if disputed else state)


class Trade(Machine):
    def __init__(self, database):
        super().__init__(database, TellingProvider())
        self.truths = defaultdict(Truth, {(number, "USD"): Truth(PRICE) for number in "AB"})
        self.mail, self.cards, self.transfers = [], {}, defaultdict(list)
        self.reported_card = {}  # by the shop's reference: which transaction it meant
        self.mixed = set()  # orders whose money has moved, so that a card no longer says whose it is
        drafts = [placing.Draft(n, PRICE, "USD", timeout=MINUTE, confirm_after=MINUTE) for n in "AB"]
        self.change(SHOP, lambda book: placing.place(book, drafts))
        with database.read() as tx:
            self.numbers = {order.id: number for number, order in listing.by_number(tx, "AB").items()}

    def read(self, number):
        """As GET /orders/{number} answers."""
        with self.database.read() as tx:
            return answers.order(listing.by_number(tx, [number])[number])

    def send(self, message, at_once):
        self.mail.append(message)
        if at_once:
            self.message_arrives(-1)

    @precondition(lambda self: self.mail)
    @rule(which=st.integers(-4, 4))
    def message_arrives(self, which):
        message = pick(self.mail, which)
        message.deliver()
        message.arrived = True

    def news(self, item):
        return lambda: self.change(PROVIDER, lambda book: record_callback(book, ACCOUNT, [item]))

    @rule(**CARDS)
    def buyer_pays_by_card(self, number, amount, currency, attempt, skew, says, with_amount, at_once):
        """With no attempt, the reference is the order's number. A further one is then unmatched money."""
        reference = f"{number}{len(self.cards)}" if number in self.cards else number
        if attempt:
            new = NewAttempt(ACCOUNT, reference)
            self.act(number, lambda book, order: lifecycle.add_attempt(book, order, new), SHOP)
        paid = Money(f"txn {reference}", amount, currency, None if skew is None else self.now + skew)
        self.provider.states[reference], self.provider.money[reference] = State.PAID, paid
        self.cards[reference] = number
        self.truths[number, currency].paid += amount
        self.heard.add(reference)
        self.send(Message(self.news(self.provider.state(reference)), lambda: attempt), at_once and not says)
        if says and currency == "USD":
            name = {"transaction": paid.transaction_id, "reference": reference}.get(says, f"own {reference}")
            self.reported_card[name] = paid.transaction_id
            report = Report(name, amount, provider="gw" if says == "provider" else None)
            self.send(Message(self.reporting(number, report, with_amount), lambda: True), at_once)

    @rule(**TRANSFERS)
    def buyer_pays_by_transfer(self, number, amount, says, with_amount, at_once):
        """Or in cash."""
        id = f"t{len(self.mail)}"
        self.truths[number, "USD"].paid += amount
        self.transfers[number].append(amount)
        report = Report(id, amount, separate=says == "separate")
        if says in ("same words", "mark paid"):
            report = Report("Bank transfer", amount, separate=True, request_id=id)
        actor = STAFF if says == "mark paid" else SHOP
        self.send(Message(self.reporting(number, report, with_amount, actor)), at_once)

    def reporting(self, number, report, with_amount, actor=SHOP):
        """No amount means "what was due", so it is left out only while that is true."""
        sent = []

        def deliver():
            if not sent:
                truth = self.truths[number, "USD"]
                was_due = truth.paid == PRICE and not truth.got_back and truth.price == PRICE
                sent.append(replace(report, amount=None) if was_due and not with_amount else report)
            self.report(number, sent[0], actor)

        return deliver

    def report(self, number, report, actor):
        """As /pay does it: the providers are asked first. They are down every other time."""
        if any(each["state"] not in ("paid", "closed") for each in self.read(number)["payments"]):
            self.act(number, lifecycle.ask_before_counting, actor)
            self.provider_is_called(up=len(self.mail) % 2, recorded=True)
        self.act(number, lambda book, order: reports.count(book, order, report), actor)

    @rule(number=numbers, says_more=st.booleans())
    def shop_answers_paid(self, number, says_more):
        """It names no payment, and may say which kind it was."""
        truth = self.truths[number, "USD"]
        if truth.held >= PRICE and self.read(number)["status"] in ("pending", "closing"):
            by_transfer = sum(self.transfers[number])
            separate = says_more and by_transfer == truth.paid
            report = Report("", separate=separate, provider="gw" if says_more and not by_transfer else None)
            self.act(number, lambda book, order: reports.count(book, order, report), SHOP)

    @precondition(lambda self: self.cards)
    @rule(which=picks, amount=st.sampled_from([40, 100]), at_once=st.booleans())
    def card_is_refunded_in_the_dashboard(self, which, amount, at_once):
        self.refund_card(pick(list(self.cards), which), amount, at_once)

    def refund_card(self, reference, most, at_once):
        number, paid = self.cards[reference], self.provider.money[reference]
        truth, order = self.truths[number, paid.currency], self.read(number)
        amount = min(
            most, self.theirs_to_return(number, paid.currency), paid.amount - self.provider.gone(reference)
        )
        if amount <= 0 or number in self.mixed:
            return
        id = f"re {len(self.mail)}"
        self.provider.refund(id, reference, amount, RefundState.SUCCEEDED)
        truth.returned += amount
        notice = RefundNotice(paid.transaction_id, id, RefundState.SUCCEEDED, amount)
        item = notice if self.provider.lists_refunds else self.provider.state(reference)
        check_is_ahead = (
            order["status"] == "paid"
            and answers.time(self.now - MINUTE + SECOND) < order["paid_at"]
            and any(each["provider"] and each["reference"] == reference for each in order["transactions"])
        )

        def was_to_be_asked():
            later = self.read(number)
            return check_is_ahead and later["status"] == "confirmed" and len(later["transactions"]) == 1

        self.send(Message(self.news(item), was_to_be_asked), at_once)

    def theirs_to_return(self, number, currency):
        """Nobody returns what is on its way back already."""
        pending = (
            r for r in self.read(number)["refunds"] if (r["state"], r["currency"]) == ("pending", currency)
        )
        return self.truths[number, currency].held - sum(refund["amount"] for refund in pending)

    @rule(number=numbers, as_total=st.booleans(), at_once=st.booleans())
    def shop_cancels_and_refunds(self, number, as_total, at_once):
        """Cards go back in the dashboard, and the rest by hand."""
        if number in self.mixed or self.provider.disputes:
            return
        for reference in [reference for reference, owner in self.cards.items() if owner == number]:
            self.refund_card(reference, 1000, False)
        truth = self.truths[number, "USD"]
        truth.returned += max(self.theirs_to_return(number, "USD"), 0)
        total = truth.returned

        def deliver():
            all_is_back = not any(each.held for (n, _), each in self.truths.items() if n == number)
            refunded = True if all_is_back and not as_total else total
            self.act(number, lambda book, order: lifecycle.cancel(book, order, None, refunded), SHOP)

        self.send(Message(deliver), at_once)

    @precondition(lambda self: self.cards and self.provider.lists_refunds)
    @rule(which=picks, buyer_wins=st.booleans(), at_once=st.booleans())
    def dispute_moves(self, which, buyer_wins, at_once):
        reference = pick(list(self.cards), which)
        number, paid, disputes = self.cards[reference], self.provider.money[reference], self.provider.disputes
        if disputes.get(reference) == RefundState.PENDING:
            disputes[reference] = RefundState.SUCCEEDED if buyer_wins else RefundState.FAILED
            self.truths[number, paid.currency].disputed -= paid.amount
            self.truths[number, paid.currency].charged_back += paid.amount * buyer_wins
        elif reference in disputes or self.provider.gone(reference) or number in self.mixed:
            return
        else:
            disputes[reference] = RefundState.PENDING
            self.truths[number, paid.currency].disputed += paid.amount
        self.send(Message(self.news(self.provider.notices(reference)[-1])), at_once)

    def pay_out(self, order_id, request, state):
        is_new = request.refund_id not in self.provider.refunded
        state = super().pay_out(order_id, request, state)
        if is_new and state == RefundState.SUCCEEDED:
            self.truths[self.numbers[order_id], request.currency].given_back += request.amount
        return state
