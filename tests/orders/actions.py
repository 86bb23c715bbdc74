"""All that can happen to two orders, as the rules of a state machine. test_promises.py judges the outcome.

Nobody here need be honest: a report may be wrong, and staff press any button. For honest trade, see trade.py.
"""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.orders.machine import ACCOUNT, PROVIDER, SHOP, STAFF, TIMER, Machine, Provider, mugs, reopen
from webapp.actions import pausing
from webapp.actions import unmatched_money as decisions
from webapp.actions.stock import recount
from webapp.clock import MINUTE
from webapp.payments import refunds, reports, unmatched
from webapp.payments.attempts import NewAttempt
from webapp.payments.callbacks import record_callback
from webapp.providers.protocol import Money, RefundNotice, RefundState, State
from webapp.store.tables.orders import cases
from webapp.verbs import amending, casework, holding, lifecycle, outcomes, placing, processing_errors

VERBS = {
    "close": lambda book, order: lifecycle.close(book, order, None),
    "force": lambda book, order: lifecycle.force_close(book, order, None),
    "extend": lambda book, order: lifecycle.extend(book, order, MINUTE, None, None),
    "requery": lifecycle.requery,
    "confirm": lambda book, order: lifecycle.confirm(book, order, None),
    "hold": lambda book, order: holding.hold(book, order, None),
    "release": lambda book, order: holding.release(book, order, None),
    "reopen": reopen,
    "refund": lambda book, order: refunds.request(book, order, None),
    "accept": lambda book, order: outcomes.accept(book, order, None),
    "settle": lambda book, order: outcomes.settle(book, order, "ticket"),
    "returned": lambda book, order: outcomes.settle(book, order, "ticket", "returned"),
    "same": lambda book, order: reports.clarify(book, order, separate=False),
    "another": lambda book, order: reports.clarify(book, order, separate=True),
}
numbers = st.sampled_from("AB")
ATTEMPTS = ["A", "B", "A2", "B2"]
references = st.sampled_from([*ATTEMPTS, "X"])  # no order ever has X


class Actions(Machine):
    def __init__(self, database):
        super().__init__(database, Provider())
        self.uncounted = []
        # What was asked for and said, kept apart from the database so that it can be held against it.
        self.counted, self.close_asked = {}, set()
        self.attached, self.dismissed, self.given_back = {}, set(), set()
        self.on_hand = self.paused_until = 0
        self.stock_is_counted(3)

    @rule(number=numbers, with_attempt=st.booleans())
    def place(self, number, with_attempt):
        new = placing.Draft(number, 100, "USD", timeout=MINUTE, confirm_after=MINUTE, items=mugs(1))
        new.payment = NewAttempt(ACCOUNT, number) if with_attempt else None
        self.change(SHOP, lambda book: placing.place(book, [new]))

    @rule(reference=st.sampled_from(ATTEMPTS))
    def register(self, reference):
        new = NewAttempt(ACCOUNT, reference)
        self.act(reference[0], lambda book, order: lifecycle.add_attempt(book, order, new), SHOP)

    @rule(number=numbers, amount=st.sampled_from([None, 60, 150]), quantity=st.sampled_from([None, 1, 3]))
    def amend(self, number, amount, quantity):
        change = amending.Amendment(amount, quantity and mugs(quantity))
        self.act(number, lambda book, order: amending.amend(book, order, change))

    @rule(number=numbers, verb=st.sampled_from(sorted(VERBS)))
    def staff(self, number, verb):
        def ask(book, order):
            VERBS[verb](book, order)
            if verb == "close":
                self.close_asked.add(number)
            elif verb in ("extend", "reopen"):
                self.close_asked.discard(number)

        self.act(number, ask)

    @rule(verb=st.sampled_from(["refund", "accept", "settle", "reopen", "confirm"]))
    def staff_work_the_queue(self, verb):
        for number in "AB":
            self.staff(number, verb)

    @rule(
        number=numbers,
        reference=st.sampled_from(["txn A", "txn B", "txn X", "A", "A2", "own id", "transfer"]),
        amount=st.sampled_from([None, 100, 40, 60, 150]),
        how=st.sampled_from(["shop", "separate", "person", "provider", "after asking"]),
    )
    def report(self, number, reference, amount, how):
        report = reports.Report(
            reference, amount, how in ("separate", "person"), "gw" if how == "provider" else None
        )
        if how != "after asking":
            self.count(number, report, STAFF if how == "person" else SHOP)
        elif self.act(number, lifecycle.ask_before_counting, SHOP):
            self.uncounted.append((number, report))

    @precondition(lambda self: self.uncounted)
    @rule()
    def report_is_counted(self):
        self.count(*self.uncounted.pop(0), SHOP)

    def count(self, number, report, actor):
        if self.act(number, lambda book, order: reports.count(book, order, report), actor):
            self.counted.setdefault((number, report.reference), report)

    @precondition(lambda self: self.heard)
    @rule(way=st.sampled_from(["attach", "dismiss", "settle"]), number=numbers)
    def unmatched_money_is_decided(self, way, number):
        self.now = max(self.now, self.attended_at + unmatched.WAIT_FOR_A_MATCH)
        self.unmatched_is_attended()
        for case in self.open_cases(cases.c.payment_id.is_not(None))[:1]:
            if way == "attach":
                if self.act(number, decisions.attaching(case.id)):  # there may be no such order
                    self.attached[case.payment_id] = number
            elif way == "dismiss":
                decisions.dismiss(self, STAFF, case.id)
                self.dismissed.add(case.payment_id)
            else:
                decisions.settle_elsewhere(self, STAFF, case.id, "ticket")
                self.dismissed.add(case.payment_id)
                self.given_back.add(case.payment_id)

    @rule(what=st.sampled_from(["pause", "resume", "assign", "set aside", "recount"]), n=st.integers(0, 4))
    def housekeeping(self, what, n):
        """One rule for what is rare, which leaves the steps to money."""
        if what == "pause":
            self.paused_until = self.now + (n + 1) * 2 * MINUTE
            pausing.pause(self, STAFF, self.paused_until)
        elif what == "resume":
            self.paused_until = 0
            pausing.resume(self, STAFF)
        elif what == "assign":
            for case in self.open_cases():
                self.change(STAFF, lambda book, c=case: casework.assign(book, c.id, f"agent {n}", c.owner))
        elif what == "set aside":
            self.change(
                TIMER,
                lambda b: [processing_errors.set_aside(b, o.id, "bug") for o in b.lock_numbers("A").values()],
            )
        else:
            self.stock_is_counted(n)

    def stock_is_counted(self, on_hand):
        self.on_hand = on_hand
        recount(self, STAFF, "mug", on_hand)

    @rule(reference=references)
    def buyer_opens(self, reference):
        self.provider.states.setdefault(reference, State.OPEN)

    @rule(reference=references, state=st.sampled_from([State.PROCESSING, State.OPEN, State.CLOSED]))
    def payment_moves(self, reference, state):
        if self.provider.states.get(reference) in (State.OPEN, State.PROCESSING):
            self.provider.states[reference] = state

    @rule(
        reference=references,
        paid=st.sampled_from([(100, "USD"), (60, "USD"), (40, "USD"), (150, "USD"), (100, "EUR")]),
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
        answer = self.provider.state(reference)
        self.change(PROVIDER, lambda book: record_callback(book, ACCOUNT, [answer]))
        self.heard |= {reference} if answer.money else set()

    @precondition(lambda self: self.provider.money)
    @rule(which=st.sampled_from([0, -1]))
    def refund_is_made_in_the_dashboard(self, which):
        reference = list(self.provider.money)[which]
        state = self.provider.refund(f"re {reference}", reference, 40, RefundState.SUCCEEDED)
        notice = RefundNotice(f"txn {reference}", f"re {reference}", state, 40)
        self.change(PROVIDER, lambda book: record_callback(book, ACCOUNT, [notice]))
