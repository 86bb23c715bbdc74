"""Decisions about money. A preview runs the very rule that would act, and then rolls it back."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from webapp.actions.orders import OrderActions, close_is_decided, only
from webapp.clock import Instant
from webapp.orders.book import Book
from webapp.orders.model import Actor, FullOrder, Order, Refund
from webapp.orders.review import review
from webapp.payments import refunds
from webapp.queries import listing
from webapp.refusals import Refusal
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
        sent = _sent(change.after, at)
        closing = change.after.close_wanted_at is not None and change.after.kept_on_closing

        def finished(order: Order) -> bool:
            return _were_tried(order, sent) and (not closing or close_is_decided(order, at))

        return only(OrderActions(self.services, self.actor, {change.after.number: None}).wait_until(finished))


def refund_each(actions: OrderActions, reason: str | None) -> dict[str, list[Refund]]:
    """By order, its refunds once the provider has had its time. An order that was refused has none."""
    sent: dict[str, dict[str, Instant]] = {}

    def request(book: Book, order: Order) -> None:
        refunds.request(book, order, reason)
        sent[order.number] = _sent(order, book.now)

    begun = [number for number, result in actions.apply(request).items() if not isinstance(result, Refusal)]
    waiting = OrderActions(actions.services, actions.actor, dict.fromkeys(begun))
    found: dict[str, list[Refund]] = {number: [] for number in actions.versions}
    for number, result in waiting.wait_until(lambda order: _were_tried(order, sent[order.number])).items():
        if not isinstance(result, Refusal):
            found[number] = [refund for refund in result.refunds if refund.id in sent[number]]
    return found


def _sent(order: Order, at: Instant) -> dict[str, Instant]:
    return {refund.id: at for refund in refunds.in_flight(order) if refund.due_at == at}


def _were_tried(order: Order, sent: Mapping[str, Instant]) -> bool:
    return all((refund.tried_at or 0) >= sent.get(refund.id, 0) for refund in refunds.in_flight(order))
