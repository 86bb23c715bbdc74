"""Decisions about money. A preview runs the very rule that would act, and then rolls it back."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from webapp.actions.orders import OrderActions, close_is_decided, only
from webapp.clock import Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor, FullOrder, Order
from webapp.orders.review import review
from webapp.payments import refunds
from webapp.queries import listing
from webapp.runtime.services import Services
from webapp.verbs import lifecycle

Rule = Callable[..., object]  # is given the book, and then the orders


class Change(NamedTuple):
    before: Order
    after: Order


class _RolledBack(Exception):
    def __init__(self, changes: list[Change]) -> None:
        self.changes = changes


@dataclass(frozen=True)
class MoneyActions:
    services: Services
    actor: Actor
    seen: list[tuple[str, int | None]]  # the rule's orders by number, with the versions that the caller saw

    def preview(self, rule: Rule) -> list[Change]:
        def rehearse(book: Book) -> list[Change]:
            raise _RolledBack(self._run(book, rule))

        try:
            return self._change(rehearse)[0]
        except _RolledBack as rehearsal:
            return rehearsal.changes

    def decide(self, rule: Rule) -> list[tuple[Order, FullOrder]]:
        """Each order before, and once the providers and the shop have had their time for what was begun."""
        changes, at = self._change(lambda book: self._run(book, rule))
        return [(change.before, self._outcome(change, at)) for change in changes]

    def _change(self, work: Callable[[Book], list[Change]]) -> tuple[list[Change], Instant]:
        with self.services.action_slots:
            return self.services.change(self.actor, lambda book: (work(book), book.now))

    def _run(self, book: Book, rule: Rule) -> list[Change]:
        locked: Mapping[str, Order] = book.lock_numbers([number for number, _ in self.seen])
        for number, version in self.seen:
            if number not in locked:
                raise listing.not_found(number)
            lifecycle.check_version(book, locked[number], version)
        orders = [locked[number] for number, _ in self.seen]
        changes = [Change(deepcopy(order), order) for order in orders]
        rule(book, *orders)
        for order in orders:
            review(book, order)
        return changes

    def _outcome(self, change: Change, at: Instant) -> FullOrder:
        sent = {refund.id for refund in refunds.in_flight(change.after) if refund.due_at == at}
        closing = change.after.close_wanted_at is not None and change.after.kept_on_closing

        def finished(order: Order) -> bool:
            waiting = any(r.id in sent and (r.tried_at or 0) < at for r in refunds.in_flight(order))
            return not waiting and (not closing or close_is_decided(order, at))

        return only(OrderActions(self.services, self.actor, {change.after.number: None}).wait_until(finished))
