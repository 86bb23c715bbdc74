"""A row of the shop's table becomes the same facts as the shop's calls would, through the same verbs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import func, select

from webapp.clock import MINUTE, SECOND, Instant
from webapp.orders import transitions
from webapp.orders.book import Book
from webapp.orders.model import LONGEST_LIFE, Actor, Order, Status
from webapp.orders.review import review
from webapp.payments import attempts, refunds, reports, stand_ins
from webapp.payments.attempts import NewAttempt
from webapp.refusals import Refusal
from webapp.store.sets import among, insert_rows, listed, update_rows
from webapp.store.tables.following import followed_orders
from webapp.store.tables.orders import events
from webapp.verbs import amending, lifecycle, placing
from webapp.verbs.amending import Amendment
from webapp.verbs.placing import Draft

SHOPS_TABLE = Actor("shop:table")
TIME_TO_REOPEN = MINUTE  # for the shop to hear of a reopening, and for its replica to show that
CLOCKS_DIFFER_BY = 5 * SECOND
_SEEN = select(followed_orders).where(among(followed_orders.c.order_id, listed("ids")))

Seen = Any  # a row of `followed_orders`


class RowState(StrEnum):
    UNPAID = "unpaid"
    PAID = "paid"
    CANCELLED = "cancelled"
    GONE = "gone"  # the query no longer gives it


@dataclass(frozen=True, slots=True, kw_only=True)
class ShopOrder:
    number: str
    position: str
    digest: str  # of its rows
    amount: int
    currency: str
    state: RowState
    created_at: Instant
    deadline: Instant
    cancelled_at: Instant | None
    refunded: int
    customer: str | None
    url: str | None
    attempts: list[NewAttempt]


def mirror(book: Book, source: str, rows: Sequence[ShopOrder]) -> dict[str, str]:
    """Return what was refused, by order number."""
    known = book.lock_numbers(row.number for row in rows)
    seen = {each.order_id: each for each in book.tx.execute(_SEEN, {"ids": [o.id for o in known.values()]})}
    problems: dict[str, str] = {}
    new = [row for row in rows if row.number not in known]
    for row, placed in zip(new, placing.place(book, [_draft(row) for row in new]), strict=True):
        if isinstance(placed, Order):
            known[row.number] = placed
        elif placed and placed.code != "order_deleted":
            problems[row.number] = str(placed)
    records = []
    for row in rows:
        if (order := known.get(row.number)) and not _is_from_before_reopening(book, order, row, seen):
            record = _record(book, order, row, seen.get(order.id))
            if problem := _apply(book, order, row, seen.get(order.id)):
                problems[row.number] = problem
            records.append(record | {"source": source})
    insert_rows(book.tx, followed_orders, [each for each in records if each["order_id"] not in seen])
    update_rows(book.tx, followed_orders, [each for each in records if each["order_id"] in seen])
    return problems


def leave_open(book: Book, order_ids: Sequence[int]) -> None:
    """Their rows have left the query, as one does that turns to cash on delivery. They must not time out."""
    # One that is closing may be in the shop's hands already. It gets another look if that close fails.
    gone = [order for order in book.lock(order_ids).values() if order.status != Status.CLOSING]
    for order in gone:
        if order.status == Status.PENDING and not transitions.close_is_requested(order):
            amending.amend(book, order, Amendment(deadline=order.created_at + LONGEST_LIFE))
            review(book, order)
    seen = {"state": RowState.GONE.value, "digest": "", "changed_at": book.now}
    update_rows(book.tx, followed_orders, [{"order_id": order.id, **seen} for order in gone])


def _draft(row: ShopOrder) -> Draft:
    draft = Draft(row.number, row.amount, row.currency, row.digest, deadline=row.deadline)
    draft.created_at, draft.customer, draft.url = row.created_at, row.customer, row.url
    draft.payment = next(iter(row.attempts), None)
    return draft


def _is_from_before_reopening(book: Book, order: Order, row: ShopOrder, seen: dict[int, Seen]) -> bool:
    if row.state != RowState.CANCELLED or order.status == Status.CLOSED or order.id not in seen:
        return False
    reopenings = events.c.order_id == order.id, events.c.type == "order.reopened"
    reopened_at = book.tx.execute(select(func.max(events.c.at)).where(*reopenings)).scalar() or 0
    return bool(seen[order.id].changed_at < reopened_at > book.now - TIME_TO_REOPEN)


def _record(book: Book, order: Order, row: ShopOrder, seen: Seen | None) -> dict[str, Any]:
    return {
        "order_id": order.id,
        "position": row.position,
        "digest": row.digest,
        "state": row.state.value,
        "changed_at": seen.changed_at if seen and seen.state == row.state else book.now,
        "created_at": row.created_at,
        "deadline": row.deadline,
        "cancelled_at": row.cancelled_at if row.state == RowState.CANCELLED else None,
    }


def _apply(book: Book, order: Order, row: ShopOrder, seen: Seen | None) -> str | None:
    problems = []

    @contextmanager
    def step() -> Iterator[None]:
        """One refusal does not hide the rest of the row."""
        try:
            yield
        except Refusal as refusal:
            problems.append(str(refusal))

    if row.currency != order.currency:
        problems.append(f"currency: it was {order.currency}, and an order's currency cannot change.")
    # Only a close that the table had shown is undone by it: otherwise the row is just behind.
    shown_closed = seen and seen.state == RowState.CANCELLED and (order.closed_at or 0) <= seen.changed_at
    if order.status == Status.CLOSED and shown_closed and row.state != RowState.CANCELLED:
        with step():
            time_left = row.deadline - (book.now if row.deadline > book.now else row.created_at)
            lifecycle.reopen(book, order, [], max(time_left, SECOND), None)
    if order.status == Status.PENDING:
        with step():
            _amend(book, order, row, seen)
    for new in row.attempts:
        if not attempts.find(order, new.account.name, new.reference):
            with step():
                lifecycle.add_attempt(book, order, new)
    if row.state == RowState.PAID and not (seen and seen.state == RowState.PAID):
        # A table says "paid" of every order, often ahead of the provider, so that is no cause for doubt.
        reports.count(book, order, reports.Report("", provider=stand_ins.ANY_ACCOUNT))
    elif row.state == RowState.CANCELLED:
        if order.question and order.question.waiting and not _was_cancelled_early(order, row):
            order.shop_agrees = True  # the row has overtaken the handler's answer, so this is still a timeout
            review(book, order)
        if order.status != Status.CLOSED and order.payments:
            lifecycle.ask_again(book, order, finished_too=True)  # the shop may have refunded it there
        if order.status != Status.CLOSED or _was_cancelled_early(order, row):
            lifecycle.cancel(book, order, None, row.refunded)
        elif row.refunded:
            refunds.made_by_shop(book, order, row.refunded)
    review(book, order)
    return " ".join(problems) or None


def _was_cancelled_early(order: Order, row: ShopOrder) -> bool:
    """So by the shop's own choice. Otherwise a cancelled row may only show what its handler was asked."""
    return row.cancelled_at is not None and row.cancelled_at < order.deadline - CLOCKS_DIFFER_BY


def _amend(book: Book, order: Order, row: ShopOrder, seen: Seen | None) -> None:
    """A deadline counts when the shop changes it, so that an Extend here stands."""
    amount = None if row.amount == order.amount else row.amount
    is_news = seen and (seen.deadline != row.deadline or seen.state == RowState.GONE)
    deadline = row.deadline if is_news else None
    if amount is not None or deadline is not None:
        amending.amend(book, order, Amendment(amount, deadline=deadline, already_made=True))
