"""The rules for money that comes after its order has closed. What they leave stays for a person."""

from webapp.orders import money, rules
from webapp.orders.book import Book
from webapp.orders.model import Case, Item, Order, Status
from webapp.payments import refunds
from webapp.refusals import Refusal
from webapp.verbs import lifecycle
from webapp.verbs.placing import DEFAULT_TIMEOUT


def decide(book: Book, order: Order, case: Case, items: list[Item]) -> None:
    """The items' stock is already locked. The book's actor becomes the rule that acts."""
    if case.owner or order.open_cases != [case] or not _is_plainly_late(order):
        return
    if (
        lifecycle.timed_out(order)
        and money.covers(order)
        and book.rules.value_at(rules.REOPEN, case.opened_at)
    ):
        book.actor = rules.actor(rules.REOPEN)
        try:
            book.stock_changes.require(items)
        except Refusal:
            pass  # sold out, so the money may go back
        else:
            # Of an untracked SKU only the shop knows whether any is left.
            if not book.stock_changes.untracked(items):
                lifecycle.reopen(book, order, items, DEFAULT_TIMEOUT, None)
            return
    if _may_refund(book, order, case):
        book.actor = rules.actor(rules.REFUND)
        refunds.request(book, order, None)


def _is_plainly_late(order: Order) -> bool:
    """Money that the order had when it closed is the affair of whoever closed it, who may be returning it."""
    untouched = not (order.refunds or order.acceptances or any(each.moved_from for each in order.payments))
    came_after = all(each.received_at >= (order.closed_at or 0) for each in order.payments)
    return order.status == Status.CLOSED and untouched and came_after


def _may_refund(book: Book, order: Order, case: Case) -> bool:
    return all(each.account for each in order.payments) and all(
        amount <= book.rules.value_at(f"{rules.REFUND}:{currency}", case.opened_at)
        for currency, amount in money.surplus(order).items()
    )
