"""Any sequence of actions, answers and passing time keeps the six promises.

Whether the sums are true is judged in test_true_money.py.
PROMISE_EXAMPLES=2000 and `--timeout 0` make a long run, with a fresh seed.
"""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, run_state_machine_as_test
from sqlalchemy import select

from tests.orders.actions import Actions
from tests.orders.machine import runs
from webapp.clock import DAY, MINUTE
from webapp.orders import stock, tallies
from webapp.orders.model import HOLDING, OPEN
from webapp.orders.records import CASES, PAYMENTS, REFUNDS
from webapp.payments import unmatched
from webapp.providers.protocol import RefundState
from webapp.queries import history, listing
from webapp.store.tables.orders import holds

MOVES = {
    "order.created": ({None}, "pending"),
    "order.closing": ({"pending"}, "closing"),
    "order.close_deferred": ({"closing"}, "pending"),
    "order.extended": ({"pending", "closing"}, "pending"),
    "order.closed": ({"pending", "closing", "paid"}, "closed"),
    "order.paid": ({"pending", "closing"}, "paid"),
    "order.confirmed": ({"paid"}, "confirmed"),
    "order.reopened": ({"closed", "paid"}, "pending"),  # a paid one, once it has lost its money
}


def staff(*verbs):
    return [("staff", "A", verb) for verb in verbs]


def pays(reference, amount=100, calls_back=True):
    return ("buyer_pays", reference, (amount, "USD"), calls_back)


def reports(reference, amount):
    return ("report", "A", reference, amount, "shop")


# Head starts, so that short runs reach the states that take many steps.
OPENED, DUE, CALLED = ("buyer_opens", "A"), ("time_passes", MINUTE), ("provider_is_called", True, True)
B, UNMATCHED = ("place", "B", True), ("time_passes", 5 * MINUTE)
OPENINGS = [
    [],
    [OPENED, B],
    [OPENED, DUE],
    [OPENED, DUE, CALLED],
    [OPENED, DUE, *staff("extend")],
    [OPENED, *staff("close", "extend"), CALLED],
    [pays("A")],
    [*staff("force"), pays("A")],
    [*staff("force"), pays("A"), *staff("refund")],
    [pays("X"), UNMATCHED],
    [pays("X"), UNMATCHED, ("unmatched_money_is_decided", "attach", "A")],
    [pays("B"), UNMATCHED, ("unmatched_money_is_decided", "settle", "A")],
    [pays("X"), ("refund_is_made_in_the_dashboard", 0), UNMATCHED],
    [pays("A2", 60), UNMATCHED, ("unmatched_money_is_decided", "dismiss", "A"), ("register", "A2")],
    [pays("A", 150), *staff("refund"), ("refunds_are_sent", RefundState.FAILED, False)],
    [pays("A", 60), ("amend", "A", 60, None)],
    [OPENED, ("amend", "A", 60, None)],
    [("place", "B", False), ("amend", "B", 60, 3), ("amend", "B", 60, None), pays("B", 60)],
    [("housekeeping", "recount", 4), ("place", "B", False), ("amend", "B", None, 3)],
    [("housekeeping", "pause", 0), ("place", "B", False), DUE],
    [pays("A"), *staff("hold"), DUE],
    [pays("A", 100, False), reports("own id", 100)],
    [pays("A"), reports("own id", 100), *staff("another")],
    [pays("A"), ("report", "A", "transfer", 100, "separate")],
    [B, pays("B"), reports("txn B", 100)],
    [B, reports("txn B", 100)],
    [pays("A", 120, False), reports("txn A", 150), *staff("accept")],
    [pays("A", 100, False), reports("txn A", 150), *staff("returned", "confirm")],
    [pays("A", 60, False), *staff("force"), reports("txn A", 100), *staff("settle")],
    [B, pays("A"), pays("B", 150, False), reports("txn B", 150), *staff("settle", "confirm")],
]


def kept(payments, refunds):
    """By payment and currency. Negative where more went back than came."""
    sums = Counter({(payment.id, payment.currency): payment.amount for payment in payments})
    for refund in refunds:
        if refund.state != "failed":
            sums[refund.payment_id, refund.currency] -= refund.amount
    return sums


class Promises(Actions):
    def __init__(self, database):
        self.history, self.owners, self.reported, self.baskets, self.held = [], {}, {}, {}, 0
        super().__init__(database)

    @initialize(opening=st.sampled_from(OPENINGS))
    def first_order(self, opening):
        for step, *arguments in [("place", "A", True), *opening]:
            getattr(self, step)(*arguments)
            self.promises_hold()

    def committed(self, book):
        """What must be true at the very moment of a move, which later steps may hide."""
        for order_id, type, *_, details in book.events:
            order = book.orders.get(order_id)
            if type in ("order.closing", "order.closed") and not (details or {}).get("forced"):
                self.check_close(order, type, book)
            elif type == "order.amended":
                assert not +kept(order.payments, order.refunds), "what was paid for does not change"
                assert not any(each.payable for each in order.attempts), "nor what may yet be paid for"
            elif type in ("payment.matched", "payment.withdrawn"):
                reported = self.reported.get((order_id, details.get("reported_as")), details["amount"])
                if type == "payment.withdrawn" or reported != details["amount"]:
                    assert all(each.withdrawn_at for each in order.acceptances), "accepted, but never came"
            elif type == "order.confirmed":
                assert not order.stuck
                assert book.actor.kind == "user" or book.now >= order.paid_at + order.confirm_after
                self.on_hand -= self.baskets[order_id]

    def check_close(self, order, type, book):
        if order.number not in self.close_asked:
            assert book.now >= order.deadline, "never early"
            if type == "order.closing" or not order.attempts:
                assert book.now >= self.paused_until, "no timer closes during a pause"
        assert not +kept(order.payments, order.refunds), "an order with money does not close"
        for attempt in order.attempts:
            reference = attempt.reference
            if attempt.finished:
                assert self.provider.states[reference] == attempt.state, "never blind"
            elif type == "order.closed":
                assert reference in self.provider.told_to_close and not attempt.found, "never blind"
            else:
                assert self.provider.asked_at.get(reference, 0) >= (order.close_wanted_at or 1), "never blind"

    @invariant()
    def promises_hold(self):
        with self.database.read() as tx:
            orders = listing.by_number(tx, "AB").values()
            events = history.latest(tx, 10_000)[::-1]
            assert events[: len(self.history)] == self.history and all(event.actor.name for event in events)
            self.history = events
            for order in orders:
                its_events = [event for event in events if event.order_id == order.id]
                self.check_moves(order, its_events)
                self.check_timers(order)
                self.check_reports(order)
            self.reported = {
                (o.id, p.reference): p.amount for o in orders for p in o.payments if p.account is None
            }
            self.check_ledger(tx, orders)
            self.check_stock_and_counts(tx, orders)

    def check_moves(self, order, events):
        """Once: the events alone retell the order's statuses and its amount."""
        status, amount = None, 100
        for event in events:
            if event.type in MOVES:
                sources, target = MOVES[event.type]
                assert status in sources
                assert (status, target) != ("paid", "closed") or event.details["forced"]
                status = target
            elif event.type == "order.amended":
                assert status == "pending"
                amount = event.details["amount"]
            assert event.status == status
        assert (order.status, order.amount) == (status, amount)

    def check_timers(self, order):
        for attempt in order.attempts:
            assert attempt.due_at is not None or not attempt.payable, "watched until it cannot be paid"
        if order.status in OPEN:
            is_called_about = any(each.due_at is not None for each in order.attempts if not each.finished)
            assert order.close_due_at is not None or order.stuck or is_called_about, "never forgotten"
        if order.close_wanted_at and order.number not in self.close_asked:
            assert order.deadline <= self.now, "never early"
        if order.status == "paid":
            being_checked = any(each.state == "paid" and each.due_at for each in order.attempts)
            assert order.confirm_due_at or order.stuck or being_checked, "never forgotten"
            assert not (order.confirm_due_at and order.stuck)

    def check_reports(self, order):
        """None is lost, and none counts beside the transaction that it names."""
        names = {name for p in order.payments for name in (p.transaction_id, p.reference, p.reported_as)}
        standing = {payment.reference: payment for payment in order.payments if payment.account is None}
        for (number, reference), report in self.counted.items():
            if number == order.number and reference in ("own id", "transfer"):
                assert reference in names, "a report was lost"
                assert reference in standing or not report.separate, "separate money was taken for other"
        standing = {name: payment for name, payment in standing.items() if payment.awaits_provider}
        for reference in self.heard:
            assert f"txn {reference}" not in standing or not standing[f"txn {reference}"].amount, "once"
        assert not standing.keys() & {p.reference for p in order.payments if p.account}, "once"

    def check_ledger(self, tx, orders):
        payments = PAYMENTS.load(tx, PAYMENTS.select.where(PAYMENTS.table.c.account == "gw"))
        said = [(r, self.provider.money[r].amount, self.provider.money[r].currency) for r in self.heard]
        assert sorted((p.reference, p.amount, p.currency) for p in payments) == sorted(said), "once"
        numbers = {order.id: order.number for order in orders}
        expected = {order.number for order in orders} | {a.reference for o in orders for a in o.attempts}
        before_a_person = {case.payment_id for case in CASES.load(tx, CASES.select) if not case.ended_at}
        refunds = REFUNDS.load(tx, REFUNDS.select)
        for payment in payments:
            its_refunds = [refund for refund in refunds if refund.payment_id == payment.id]
            assert all(refund.order_id == payment.order_id for refund in its_refunds), "refunds follow it"
            assert payment.id not in self.given_back or not +kept([payment], its_refunds)
            if payment.order_id:
                assert self.owners.setdefault(payment.id, payment.order_id) == payment.order_id
                assert self.attached.get(payment.id) in (None, numbers[payment.order_id])
                assert payment.id not in before_a_person
            else:
                assert payment.id not in self.attached | self.owners and payment.reference not in expected
                waited = payment.received_at + unmatched.WAIT_FOR_A_MATCH <= self.attended_at
                undecided = waited and payment.id not in self.dismissed
                assert (payment.id in before_a_person) == undecided, "no money unexplained"

    def check_stock_and_counts(self, tx, orders):
        self.baskets = {order.id: order.items[0]["quantity"] for order in orders}
        holding = {order.id: self.baskets[order.id] for order in orders if order.status in HOLDING}
        assert dict(tx.execute(select(holds.c.order_id, holds.c.quantity)).all()) == holding
        level = stock.levels(tx, ["mug"])["mug"]
        assert (level.on_hand, level.held) == (self.on_hand, sum(holding.values()))
        assert level.held <= max(self.held, level.on_hand), "only a recount makes a shortfall"
        self.held = level.held
        totals = {name[7:]: n for name, n in tallies.totals(tx).items() if name.startswith("status:")}
        assert Counter(totals) == Counter(order.status for order in orders)

    def teardown(self):
        """With the provider back, every order is settled or shown as stuck, and no payment is left unseen."""
        for _ in range(3):
            self.time_passes(DAY)
            for _ in range(3):
                self.provider_is_called(True, True)
            self.promises_hold()
        with self.database.read() as tx:
            for order in listing.by_number(tx, "AB").values():
                assert order.status in ("closed", "confirmed") or order.stuck


def test_the_six_promises_hold_after_every_head_start(database):
    for opening in OPENINGS:
        machine = Promises(database)
        machine.first_order(opening)
        machine.teardown()


def test_the_six_promises_hold(database):
    run_state_machine_as_test(lambda: Promises(database), settings=runs(50, steps=40))
