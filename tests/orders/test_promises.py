"""Any sequence of actions, answers and passing time keeps the six promises.

The rules run on a real database, with a clock that the test moves and a provider of a few lines.
"""

import os
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sqlalchemy import delete, select

from webapp.clock import DAY, HOUR, MINUTE, SECOND
from webapp.orders import (
    attempts,
    history,
    leases,
    listing,
    pauses,
    placing,
    refunds,
    reports,
    review,
    stock,
    strays,
    tallies,
    verbs,
)
from webapp.orders.attempts import NewAttempt, Terms
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Actor, Call, Priority, Refusal
from webapp.orders.pauses import Pause, PauseKind
from webapp.providers.protocol import Answer, Money, NoAnswer, RefundAnswer, RefundState, State
from webapp.store.database import Database
from webapp.store.migrate import migrate
from webapp.store.tables.base import metadata
from webapp.store.tables.orders import holds, payments
from webapp.timers.names import Timer, Trigger

ACCOUNT = Terms("gw", [30 * SECOND], 2 * HOUR)
ITEMS = [{"sku": "mug", "quantity": 1}]
ON_HAND = 3
STAFF, TIMER, PROVIDER = Actor("user:lead"), Actor("timer:sweep"), Actor("provider:gw")
MOVES = {
    "order.created": ({None}, "pending"),
    "order.closing": ({"pending"}, "closing"),
    "order.close_deferred": ({"closing"}, "pending"),
    "order.closed": ({"pending", "closing", "paid"}, "closed"),
    "order.paid": ({"pending", "closing"}, "paid"),
    "order.confirmed": ({"paid"}, "confirmed"),
    "order.reopened": ({"closed"}, "pending"),
}
VERBS = {
    "close": lambda book, order: verbs.close(book, order, None),
    "force": lambda book, order: verbs.force_close(book, order, None),
    "extend": lambda book, order: verbs.extend(book, order, MINUTE, None, None),
    "requery": verbs.requery,
    "confirm": lambda book, order: verbs.confirm(book, order, None),
    "hold": lambda book, order: verbs.hold(book, order, None),
    "release": lambda book, order: verbs.release(book, order, None),
    "reopen": lambda book, order: (
        book.shelves.lock(["mug"]) or verbs.reopen(book, order, ITEMS, MINUTE, None)
    ),
    "amend": lambda book, order: verbs.amend(book, order, 60, ITEMS),
    "refund": lambda book, order: refunds.request(book, order, None),
    "accept": lambda book, order: refunds.accept(book, order, None),
    "settle": lambda book, order: refunds.settle_elsewhere(book, order, "ticket"),
    "report": lambda book, order: reports.count(book, order, reports.Report("transfer", 40, book.now)),
}
# Head starts, so that short runs reach the states that take many steps.
OPENED, PAYS = ("buyer_opens", "A"), ("buyer_pays", "A", (100, "USD"), True)
OPENINGS = [
    [],
    [OPENED],
    [OPENED, ("time_passes", MINUTE)],
    [OPENED, ("time_passes", MINUTE), ("provider_is_called", True, True)],
    [OPENED, ("time_passes", MINUTE), ("staff", "A", "extend")],
    [PAYS],
    [("staff", "A", "force"), PAYS],
    [("staff", "A", "force"), PAYS, ("staff", "A", "refund")],
]
numbers = st.sampled_from("AB")
references = st.sampled_from(["A", "B", "A2", "B2"])


class Provider:
    def __init__(self):
        self.states, self.money, self.refunded, self.told_to_close = {}, {}, {}, set()

    def answer(self, reference, call=Call.QUERY):
        if call == Call.CLOSE:
            self.told_to_close.add(reference)
            if self.states.get(reference) == State.OPEN:
                self.states[reference] = State.CLOSED
        return Answer(reference, self.states.get(reference, State.NOT_FOUND), self.money.get(reference))

    def refund(self, request, state):
        _, state = self.refunded.setdefault(request.refund_id, (request, state))
        return RefundAnswer(state)


class Orders(RuleBasedStateMachine):
    database = None

    def __init__(self):
        super().__init__()
        self.now, self.provider = 1_800_000_000 * SECOND, Provider()
        self.in_flight, self.heard, self.history = [], set(), []
        self.database.write(lambda tx: [tx.execute(delete(table)) for table in metadata.sorted_tables[::-1]])
        self.change(STAFF, lambda book: book.shelves.recount("mug", ON_HAND, None))

    def change(self, actor, work):
        def transact(tx):
            tx.now = self.now
            book = Book(tx, actor)
            result = work(book)
            book.write()
            return result

        self.now += 1
        return self.database.write(transact)

    def act(self, number, verb):
        def work(book):
            for order in book.lock_numbers([number]).values():
                with suppress(Refusal):  # what it changed before refusing would be stored, as in the product
                    verb(book, order)
                    review.review(book, order)

        self.change(STAFF, work)

    @initialize(opening=st.sampled_from(OPENINGS))
    def first_order(self, opening):
        self.place("A", True)
        for step, *arguments in opening:
            getattr(self, step)(*arguments)

    @rule(number=numbers, with_attempt=st.booleans())
    def place(self, number, with_attempt):
        new = placing.NewOrder(number, 100, "USD", timeout=MINUTE, confirm_after=MINUTE, items=ITEMS)
        new.payment = NewAttempt(ACCOUNT, number) if with_attempt else None
        self.change(STAFF, lambda book: placing.place(book, [new]))

    @rule(reference=references)
    def register(self, reference):
        self.act(
            reference[0], lambda book, order: verbs.add_attempt(book, order, NewAttempt(ACCOUNT, reference))
        )

    @rule(number=numbers, verb=st.sampled_from(sorted(VERBS)))
    def staff(self, number, verb):
        self.act(number, VERBS[verb])

    @rule(reference=references)
    def buyer_opens(self, reference):
        self.provider.states.setdefault(reference, State.OPEN)

    @rule(reference=references, state=st.sampled_from([State.PROCESSING, State.OPEN, State.CLOSED]))
    def payment_moves(self, reference, state):
        if self.provider.states.get(reference) in (State.OPEN, State.PROCESSING):
            self.provider.states[reference] = state

    @rule(
        reference=references,
        paid=st.sampled_from([(100, "USD"), (60, "USD"), (150, "USD"), (100, "EUR")]),
        calls_back=st.booleans(),
    )
    def buyer_pays(self, reference, paid, calls_back):
        if self.provider.states.get(reference, State.OPEN) in (State.OPEN, State.PROCESSING):
            self.provider.states[reference] = State.PAID
            self.provider.money[reference] = Money(f"txn {reference}", *paid)
        if calls_back:
            self.callback(reference)

    @rule(reference=references)
    def callback(self, reference):
        answer = self.provider.answer(reference)
        self.change(PROVIDER, lambda book: attempts.record_callback(book, ACCOUNT, [answer]))
        self.heard |= {reference} if answer.money else set()

    @rule(gap=st.sampled_from([0, SECOND, 59 * SECOND, MINUTE, 11 * MINUTE, 3 * HOUR]))
    def time_passes(self, gap):
        self.now += gap
        for timer in Timer:
            self.change(TIMER, lambda b, t=timer: review.settle_due(b, t, Trigger.SWEEP, b.claim_due(t, 10)))
        self.change(TIMER, lambda book: strays.attend(book, strays.needing_attention(book.tx)))

    @rule(minutes=st.sampled_from([0, 5]))
    def pause(self, minutes):
        self.change(
            STAFF, lambda b: pauses.begin(b.tx, Pause(PauseKind.ADMIN, self.now + minutes * MINUTE, STAFF))
        )

    @rule(up=st.booleans(), recorded=st.booleans())
    def provider_is_called(self, up, recorded):
        checks = self.change(
            PROVIDER, lambda b: [c for p in Priority for c in leases.lease_checks(b.tx, "gw", p, 10)]
        )
        self.in_flight += [
            (c, self.provider.answer(c.reference, c.call) if up else NoAnswer("down")) for c in checks
        ]
        while recorded and self.in_flight:
            self.answer_is_recorded(0)

    @rule(which=st.sampled_from([0, -1]))
    def answer_is_recorded(self, which):
        if self.in_flight:
            check, result = self.in_flight.pop(which)
            self.change(
                PROVIDER, lambda book: attempts.record_checks(book, ACCOUNT, [(check, result)], proven=True)
            )
            self.change(PROVIDER, lambda book: leases.release_checks(book.tx, [check.attempt_id]))
            self.heard |= {check.reference} if getattr(result, "money", None) else set()

    @rule(state=st.sampled_from([RefundState.SUCCEEDED, RefundState.FAILED]), reply_lost=st.booleans())
    def refunds_are_sent(self, state, reply_lost):
        for call in self.change(PROVIDER, lambda book: leases.lease_refunds(book.tx, "gw", 10)):
            answer = self.provider.refund(call.request, state)
            result = NoAnswer("lost") if reply_lost else answer

            def record(book, call=call, result=result):
                order = book.lock([call.order_id])[call.order_id]
                refund = next(each for each in order.refunds if each.id == call.request.refund_id)
                refunds.record_call(book, order, refund, result, call.asked_at)
                review.review(book, order)

            self.change(PROVIDER, record)

    @invariant()
    def promises_hold(self):
        with self.database.read() as tx:
            orders = listing.by_number(tx, "AB").values()
            events = history.latest(tx, 10_000)[::-1]
            assert events[: len(self.history)] == self.history and all(event.actor.name for event in events)
            for order in orders:
                self.check_moves(order, [event for event in events if event.order_id == order.id])
                self.check_closes(order, [e for e in events[len(self.history) :] if e.order_id == order.id])
                self.check_money(order)
            self.history = events
            self.check_stock_and_counts(tx, orders)
            assert (
                set(tx.execute(select(payments.c.reference).where(payments.c.account == "gw")).scalars())
                == self.heard
            )

    def check_moves(self, order, events):
        """Once: the events alone retell the order's statuses."""
        status = None
        for event in events:
            if event.type in MOVES:
                sources, target = MOVES[event.type]
                assert status in sources and (
                    status != "paid" or target != "closed" or event.details["forced"]
                )
                status = target
            assert event.status == status
        assert order.status == status

    def check_closes(self, order, new_events):
        for event in new_events:
            if event.type == "order.closed" and not event.details.get("forced"):
                assert event.actor == STAFF or order.closed_at >= order.deadline, "never early"
                for attempt in order.attempts:
                    told = attempt.finished or attempt.reference in self.provider.told_to_close
                    assert told and (attempt.found is False or attempt.finished), "never blind"
        for attempt in order.attempts:
            assert attempt.due_at is not None or not attempt.payable, "watched until it cannot be paid"
        if order.status in OPEN:
            assert order.close_due_at is not None or order.stuck, "never forgotten"
        if order.close_wanted_at and order.close_actor == TIMER:
            assert order.deadline <= self.now, "never early"
        if order.status == "paid":
            assert (order.confirm_due_at is None) == bool(order.stuck)

    def check_money(self, order):
        kept = Counter()
        for payment in order.payments:
            kept[payment.currency] += payment.amount
        for refund in order.refunds:
            kept[refund.currency] -= refund.amount * (refund.state != "failed")
        assert min(kept.values(), default=0) >= 0
        accepted = Counter({a.currency: a.amount for a in order.acceptances if a.withdrawn_at is None})
        price = accepted or Counter(USD=order.amount)
        has_goods = order.status in ("paid", "confirmed")
        assert not has_goods or kept >= price, "never both the goods and the money"
        assert kept == (price if has_goods else Counter()) or order.stuck, "no money unexplained"
        assert +kept or "paid_after_close" not in order.stuck

    def check_stock_and_counts(self, tx, orders):
        statuses = Counter(order.status for order in orders)
        level = stock.levels(tx, ["mug"])["mug"]
        holding = {order.id for order in orders if order.status in ("pending", "closing", "paid")}
        assert set(tx.execute(select(holds.c.order_id)).scalars()) == holding
        assert (level.on_hand, level.held) == (ON_HAND - statuses["confirmed"], len(holding))
        totals = tallies.totals(tx)
        assert Counter({name[7:]: n for name, n in totals.items() if name.startswith("status:")}) == statuses

    def teardown(self):
        """With the provider back, every order is settled or shown as stuck, and no payment is left unseen."""
        for _ in range(4):
            self.time_passes(DAY)
            for _ in range(3):
                self.provider_is_called(True, True)
                self.promises_hold()
        with self.database.read() as tx:
            for order in listing.by_number(tx, "AB").values():
                assert order.status in ("closed", "confirmed") or order.stuck


def test_the_six_promises_hold(database_url):
    Orders.database = Database(database_url)
    migrate(Orders.database)
    examples = int(os.environ.get("PROMISE_EXAMPLES", 30))
    options = settings(
        max_examples=examples,
        stateful_step_count=40,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Orders, settings=options)
    Orders.database.close()
