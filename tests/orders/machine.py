"""What both state machines stand on: a real database, a clock that they move, and a small provider."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from sqlalchemy import delete, select

from webapp.calls import leases
from webapp.clock import HOUR, MINUTE, SECOND
from webapp.orders import review
from webapp.orders.book import Book
from webapp.orders.model import Actor, Call, Priority
from webapp.orders.timers import Timer, Trigger
from webapp.payments import refund_news, unmatched
from webapp.payments.attempts import AccountPolicy
from webapp.payments.checks import begin_check, record_checks
from webapp.providers.protocol import Answer, NoAnswer, RefundAnswer, RefundState, State
from webapp.queries import listing
from webapp.refusals import Refusal
from webapp.store.tables.base import metadata
from webapp.store.tables.orders import case_is_open, cases
from webapp.verbs import lifecycle

ACCOUNT = AccountPolicy("gw", [30 * SECOND], 2 * HOUR)
STAFF, SHOP = Actor("user:lead"), Actor("key:shop")
TIMER, PROVIDER = Actor("timer:sweep"), Actor("provider:gw")


def runs(usual, steps):
    examples = os.environ.get("PROMISE_EXAMPLES")
    return settings(
        max_examples=int(examples or usual),
        stateful_step_count=steps,
        deadline=None,
        derandomize=not examples,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def mugs(quantity):
    return [{"sku": "mug", "quantity": quantity}]


def reopen(book, order):
    book.stock_changes.lock(["mug"])
    lifecycle.reopen(book, order, listing.by_id(book.tx, [order.id])[order.id].items, MINUTE, None)


class Provider:
    def __init__(self):
        self.states, self.money, self.refunded = {}, {}, {}
        self.asked_at, self.told_to_close = {}, set()

    def state(self, reference):
        return Answer(reference, self.states.get(reference, State.NOT_FOUND), self.money.get(reference))

    def answer(self, check):
        if check.call == Call.QUERY:
            self.asked_at[check.reference] = check.asked_at
        else:
            self.told_to_close.add(check.reference)
            if self.states.get(check.reference) == State.OPEN:
                self.states[check.reference] = State.CLOSED
        return self.state(check.reference)

    def refund(self, id, reference, amount, state):
        paid_out = sum(
            n for r, n, s in self.refunded.values() if (r, s) == (reference, RefundState.SUCCEEDED)
        )
        if paid_out + amount > self.money[reference].amount:
            state = RefundState.FAILED
        return self.refunded.setdefault(id, (reference, amount, state))[2]


class Machine(RuleBasedStateMachine):
    def __init__(self, database, provider):
        super().__init__()
        self.database, self.now, self.provider = database, 1_800_000_000 * SECOND, provider
        self.in_flight, self.heard, self.attended_at = [], set(), 0
        database.write(lambda tx: [tx.execute(delete(table)) for table in metadata.sorted_tables[::-1]])

    def change(self, actor, work):
        """As `Services.change`, so that the machine can stand in for the services."""

        def transact(tx):
            tx.now = self.now
            book = Book(tx, actor)
            result = work(book)
            book.write()
            return book, result

        self.now += 1
        book, result = self.database.write(transact)
        self.committed(book)
        return result

    def committed(self, book):
        """For checks of the very moment of a change."""

    def act(self, number, verb, actor=STAFF):
        """Whether it was done."""

        def work(book):
            for order in book.lock_numbers([number]).values():
                before = repr(order)
                try:
                    verb(book, order)
                except Refusal:
                    assert repr(order) == before and not book.events, "a refusal changes nothing"
                else:
                    review.review(book, order)
                    return True
            return False

        return self.change(actor, work)

    def open_cases(self, *conditions):
        with self.database.read() as tx:
            return tx.execute(select(cases).where(case_is_open, *conditions).order_by(cases.c.id)).all()

    @rule(gap=st.sampled_from([0, SECOND, 59 * SECOND, MINUTE, 11 * MINUTE, 3 * HOUR]))
    def time_passes(self, gap):
        self.now += gap
        for timer in Timer:
            self.change(TIMER, lambda b, t=timer: review.settle_due(b, t, Trigger.SWEEP, b.claim_due(t, 10)))
        self.unmatched_is_attended()

    def unmatched_is_attended(self):
        self.change(TIMER, lambda book: unmatched.attend(book, unmatched.needing_attention(book.tx)))
        self.attended_at = self.now

    @rule(up=st.booleans(), recorded=st.booleans())
    def provider_is_called(self, up, recorded):
        def begin(book):
            leased = [
                each for priority in Priority for each in leases.lease_attempts(book, "gw", priority, 10)
            ]
            return [begin_check(book, *each, sending=True, close_first=True) for each in leased]

        checks = self.change(PROVIDER, begin)
        self.in_flight += [(c, self.provider.answer(c) if up else NoAnswer("down")) for c in checks]
        while recorded and self.in_flight:
            self.answer_is_recorded(0)

    @precondition(lambda self: self.in_flight)
    @rule(which=st.sampled_from([0, -1]))
    def answer_is_recorded(self, which):
        check, result = self.in_flight.pop(which)

        def record(book):
            record_checks(book, ACCOUNT, [(check, result)], proven=True)

        self.change(PROVIDER, record)
        self.heard |= {check.reference} if getattr(result, "money", None) else set()

    @precondition(lambda self: self.heard)
    @rule(state=st.sampled_from([RefundState.SUCCEEDED, RefundState.FAILED]), reply_lost=st.booleans())
    def refunds_are_sent(self, state, reply_lost):
        for call in self.change(PROVIDER, lambda book: leases.lease_refunds(book.tx, "gw", 10)):
            request = call.request
            answer = RefundAnswer(self.pay_out(call.order_id, request, state))
            result = NoAnswer("lost") if reply_lost else answer

            def record(book, call=call, result=result):
                order = book.lock([call.order_id])[call.order_id]
                refund = next(each for each in order.refunds if each.id == call.request.refund_id)
                refund_news.record_call(book, order, refund, result, call.asked_at)
                review.review(book, order)

            self.change(PROVIDER, record)

    def pay_out(self, order_id, request, state):
        return self.provider.refund(request.refund_id, request.reference, request.amount, state)
