"""What a shop or a person can do to orders. A button, an API call and a bulk job all come through here.

Each action takes a set of orders, and gives for each number the order as it now is, or why it was refused.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import gevent

from webapp.clock import Duration, Instant, rfc3339
from webapp.orders import money, transitions
from webapp.orders.book import Book
from webapp.orders.model import OPEN, Actor, Attempt, FullOrder, Item, Order, Priority, Status
from webapp.orders.review import review
from webapp.payments import attempts, reports
from webapp.payments.attempts import NewAttempt
from webapp.payments.reports import Report
from webapp.providers.protocol import State
from webapp.queries import backlog, changes, listing
from webapp.refusals import Refusal
from webapp.runtime.services import Services
from webapp.store.database import Transaction
from webapp.verbs import acknowledging, amending, holding, lifecycle
from webapp.verbs.amending import Amendment
from webapp.verbs.placing import DEFAULT_TIMEOUT

Results = dict[str, FullOrder | Refusal]
Verb = Callable[[Book, Order], object]


def only(results: Results) -> FullOrder:
    """The result for a set of one; a refusal is raised."""
    (result,) = results.values()
    if isinstance(result, Refusal):
        raise result
    return result


@dataclass(frozen=True)
class OrderActions:
    services: Services
    actor: Actor
    versions: Mapping[str, int | None]  # by order number: the version that the caller saw, if it says
    patience_seconds: float = 9  # for providers; after that an order is returned as it stands, and we go on
    before_commit: Callable[[Book, Mapping[str, Refusal]], None] | None = None  # is given the refusals

    def close(self, reason: str | None = None) -> Results:
        """An order that is returned still open is waiting for its provider or the shop."""
        results, asked_at = self._apply(lambda book, order: lifecycle.close(book, order, reason))
        decided = self._wait(results, lambda order: close_is_decided(order, asked_at))
        return self._with_causes(_judge(decided, why_not_closed), decided, asked_at)

    def force_close(self, reason: str | None = None) -> Results:
        return self.apply(lambda book, order: lifecycle.force_close(book, order, reason))

    def cancel(self, reason: str | None = None, refunded: int | bool = False) -> Results:
        return self.apply(lambda book, order: lifecycle.cancel(book, order, reason, refunded))

    def extend(
        self, by: Duration | None = None, until: Instant | None = None, reason: str | None = None
    ) -> Results:
        return self.apply(lambda book, order: lifecycle.extend(book, order, by, until, reason))

    def requery(self) -> Results:
        results, asked_at = self._apply(lifecycle.requery)

        def is_over(order: Order) -> bool:
            return self._was_asked(order) and (close_is_decided(order, asked_at) or self._is_queued(order))

        answered = self._wait(results, is_over)
        return _judge(answered, lambda order: why_unanswered(order, self.services.now()))

    def confirm(self, reason: str | None = None, *, unpaid: bool = False) -> Results:
        """The providers are asked first, in case the money has gone back."""
        results, asked_at = self._apply(lambda book, order: lifecycle.confirm(book, order, reason, unpaid))
        results = self._wait(results, lambda order: order.status != Status.PAID or self._was_asked(order))
        rest = dict.fromkeys(
            number
            for number, each in results.items()
            if isinstance(each, FullOrder) and each.status != Status.CONFIRMED
        )
        confirmed = replace(self, versions=rest).apply(
            lambda book, order: lifecycle.confirm_if_answered(book, order, reason, asked_at)
        )
        return self._with_causes(results | confirmed, results, asked_at)

    def force_confirm(self, reason: str | None = None) -> Results:
        return self.apply(lambda book, order: lifecycle.force_confirm(book, order, reason))

    def acknowledge(self, refunded: int | None = None, reason: str | None = None) -> Results:
        return self.apply(lambda book, order: acknowledging.acknowledge(book, order, refunded, reason))

    def hold(self, reason: str | None = None) -> Results:
        return self.apply(lambda book, order: holding.hold(book, order, reason))

    def release(self, reason: str | None = None) -> Results:
        return self.apply(lambda book, order: holding.release(book, order, reason))

    def reopen(self, timeout: Duration = DEFAULT_TIMEOUT, reason: str | None = None) -> Results:
        return self._apply_with_items(partial(lifecycle.reopen, timeout=timeout, reason=reason))

    def undo_close(self, timeout: Duration, reason: str | None = None) -> Results:
        return self._apply_with_items(partial(lifecycle.undo_close, timeout=timeout, reason=reason))

    def _apply_with_items(self, verb: Callable[[Book, Order, list[Item]], object]) -> Results:
        items: dict[int, list[Item]] = {}

        def lock_stock(book: Book) -> None:
            items.update({id: order.items for id, order in listing.by_id(book.tx, book.orders).items()})
            book.stock_changes.lock(item["sku"] for basket in items.values() for item in basket)

        return self._apply(lambda book, order: verb(book, order, items[order.id]), lock_stock)[0]

    def amend(self, change: Amendment) -> Results:
        amend = partial(amending.amend, change=change)
        if not change.replace_payments:
            return self.apply(amend)
        results, asked_at = self._apply(partial(amending.withdraw_attempts, change=change))
        results = self._wait(
            results, lambda order: withdrawal_is_decided(order, asked_at, self.services.now())
        )
        rest = dict.fromkeys(number for number, each in results.items() if isinstance(each, FullOrder))
        return results | replace(self, versions=rest).apply(amend)

    def pay(self, report: Report) -> Results:
        """Money that the shop knows of. Providers are asked first, in case it is the same payment."""
        to_count: set[str] = set()

        def ask(book: Book, order: Order) -> None:
            if reports.is_known(order, report) or all(attempt.finished for attempt in order.attempts):
                reports.count(book, order, report)
            else:
                reports.refuse_if_taken(book, report)
                lifecycle.ask_before_counting(book, order)
                to_count.add(order.number)

        asked = self._wait(self.apply(ask), self._was_asked)
        rest = dict.fromkeys(number for number in to_count if isinstance(asked[number], FullOrder))
        return asked | replace(self, versions=rest).apply(partial(reports.count, report=report))

    def add_attempt(self, new: NewAttempt) -> tuple[FullOrder, bool]:
        """For a set of one: the order, and whether the attempt is new."""
        results, asked_at = self._apply(lambda book, order: lifecycle.add_attempt(book, order, new))
        order = only(results)
        attempt = attempts.find(order, new.account.name, new.reference)
        if attempt is None or attempt.late:
            raise lifecycle.not_pending(order)
        return order, attempt.created_at == asked_at

    def apply(self, verb: Verb) -> Results:
        return self._apply(verb)[0]

    def wait_until(self, finished: Callable[[FullOrder], bool]) -> Results:
        return self._wait(dict(self._read(list(self.versions))), finished)

    def _apply(self, verb: Verb, prepare: Callable[[Book], None] | None = None) -> tuple[Results, Instant]:
        def work(book: Book) -> tuple[dict[str, Refusal], Instant]:
            orders = book.lock_numbers(self.versions)
            refusals = {number: listing.not_found(number) for number in self.versions.keys() - orders.keys()}
            if prepare:
                prepare(book)
            for number, order in orders.items():
                try:
                    lifecycle.check_version(book, order, self.versions[number])
                    verb(book, order)
                except Refusal as refusal:
                    refusals[number] = refusal
                else:
                    review(book, order)
            if self.before_commit:
                self.before_commit(book, refusals)
            return refusals, book.now

        if not self.versions:
            return {}, self.services.now()
        with self.services.action_slots:
            refusals, at = self.services.change(self.actor, work)
        done = self._read([number for number in self.versions if number not in refusals])
        return {number: refusals.get(number) or done[number] for number in self.versions}, at

    def _wait(self, results: Results, finished: Callable[[FullOrder], bool]) -> Results:
        """Any instance may make the provider's calls, so their outcome is read from the database."""
        began, gap = time.monotonic(), 0.005
        while (waited := time.monotonic() - began) < self.patience_seconds:
            waiting = [n for n, each in results.items() if isinstance(each, FullOrder) and not finished(each)]
            if not waiting:
                break
            gevent.sleep(min(gap, self.patience_seconds - waited))
            gap = min(gap * 1.5, max(0.1, waited / 8))  # hundreds may be waiting for a provider that hangs
            results = results | self._read(waiting)
        return results

    def _with_causes(self, results: Results, waited: Results, asked_at: Instant) -> Results:
        """Those that were refused only after a wait are told what others did during it."""
        late = {
            number: (refusal, order)
            for number, refusal in results.items()
            if isinstance(refusal, Refusal) and isinstance(order := waited[number], FullOrder)
        }
        if not late:
            return results
        with self.services.database.read() as tx:
            return results | {n: with_causes(tx, *each, self.actor, asked_at) for n, each in late.items()}

    def _was_asked(self, order: Order) -> bool:
        return was_asked(order, self.services.now())

    def _is_queued(self, order: Order) -> bool:
        """Its close waits behind more than a second of other calls."""
        accounts = self.services.accounts
        names = {
            each.account for each in order.attempts if each.priority == Priority.DEADLINE
        } & accounts.keys()
        rates: dict[str | None, float] = {name: accounts[name].rate for name in names}
        if order.question and order.question.waiting and order.question.priority == Priority.DEADLINE:
            rates[None] = self.services.shop.rate
        with self.services.database.read() as tx:
            return any(backlog.exceeds(tx, name, round(rate) + 1) for name, rate in rates.items())

    def _read(self, numbers: list[str]) -> dict[str, FullOrder]:
        with self.services.database.read() as tx:
            return listing.by_number(tx, numbers)


def _judge(results: Results, objection: Callable[[FullOrder], Refusal | None]) -> Results:
    return {n: each if isinstance(each, Refusal) else objection(each) or each for n, each in results.items()}


def with_causes(tx: Transaction, refusal: Refusal, order: Order, actor: str, since: Instant) -> Refusal:
    others = changes.by_others(tx, order.id, actor, since)
    return Refusal(refusal.code, str(refusal), **refusal.facts, changes=others)


def was_asked(order: Order, now: Instant) -> bool:
    return not any(attempt.awaits_requery(now) for attempt in order.attempts)


def close_is_decided(order: Order, asked_at: Instant) -> bool:
    """It is over, or a provider or the shop has put something in its way."""
    if order.close_wanted_at is None or money.holds(order):
        return True
    if order.question and order.question.failures and order.question.requery_at is None:
        return True
    return any(_resists(each, asked_at) for each in order.attempts if not each.finished)


def withdrawal_is_decided(order: Order, asked_at: Instant, now: Instant) -> bool:
    if order.status != Status.PENDING:
        return True
    left = [each for each in amending.in_the_way(order) if each.withdrawn_at]
    return was_asked(order, now) and (not left or any(_resists(each, asked_at) for each in left))


def _resists(attempt: Attempt, asked_at: Instant) -> bool:
    # After a refused close the second question is still to come, and it may find the money.
    refused = attempt.refusals and not attempt.error
    return attempt.tried_since(asked_at) and bool(
        attempt.failures or attempt.state == State.PROCESSING or refused
    )


def why_not_closed(order: Order) -> Refusal | None:
    if order.status in (Status.PAID, Status.CONFIRMED):
        return lifecycle.already_paid(order)
    if order.status in OPEN and money.holds(order):
        return lifecycle.holds_money()
    if order.status in OPEN and not transitions.close_is_requested(order):
        message = f"The order was not closed: it has been given until {rfc3339(order.deadline)}."
        return Refusal("kept_open", message, deadline=order.deadline)
    return None


def why_unanswered(order: Order, now: Instant) -> Refusal | None:
    for attempt in order.attempts:
        if attempt.awaits_requery(now) or attempt.failures:
            return lifecycle.unanswered(attempt)
    if (question := order.question) and (question.requery_at is not None or question.failures):
        error = "No answer yet." if question.requery_at is not None else question.error
        return Refusal("shop_unreachable", str(error), error=error)
    return None
