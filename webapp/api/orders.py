"""Reading orders, and acting on one."""

from typing import cast

from pydantic_core import to_json

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR, Role
from webapp.actions.orders import OrderActions, only
from webapp.api import answers, fields, requests
from webapp.api.callers import require
from webapp.api.intake import ATTEMPT_REFUSALS, new_attempt
from webapp.api.routing import Routes
from webapp.clock import seconds
from webapp.orders import search
from webapp.orders.model import Status
from webapp.orders.reasons import MONEY_CASES
from webapp.payments.reports import Report
from webapp.queries import history, listing
from webapp.queries.filtering import Facts
from webapp.queries.paging import write_cursor
from webapp.runtime.turns import Pace
from webapp.store.database import Transaction
from webapp.verbs.amending import Amendment
from webapp.verbs.placing import DEFAULT_TIMEOUT
from webapp.web import services

routes = Routes()
ORDER = "/orders/<text:number>"
ANY_ACTION = ("not_found", "stale")
ORDERS_PER_READ = 25


def _actions(caller: Caller, number: str, body: requests.Action) -> OrderActions:
    return OrderActions(services(), caller.actor, {number: body.version})


@routes.add("GET /orders", Role.VIEWER, "bad_cursor")
def list_orders(query: requests.OrderQuery) -> answers.OrderPage:
    """List orders.

    Newest first; with an open status, soonest deadline first; with another status, latest change first.
    With `from`, `to`, `amount`, `currency` or `provider`, always newest first.
    A search returns 10,000 orders at most, and sets `truncated` if more matched.
    A page ends early once it passes 4 MiB, so only a null `next_cursor` marks the end.
    """
    facts = Facts(query.start, query.to, query.amount, None, query.currency or "", query.provider or "")
    filter = listing.Filter([query.status] if query.status else [], query.stuck, query.q, facts=facts)
    with services().database.read() as tx:
        keys, truncated = listing.sort_keys(tx, filter, query.limit + 1, query.cursor)
        truncated |= bool(query.q or facts) and search.is_incomplete(tx)
        orders = _fill_page(tx, [id for _, id in keys[: query.limit]])
    next_cursor = write_cursor(*keys[len(orders) - 1]) if len(keys) > len(orders) else None
    return {"orders": orders, "next_cursor": next_cursor, "truncated": truncated}


def _fill_page(tx: Transaction, ids: list[int]) -> list[answers.Order]:
    """A few at a time, since each may have a thousand items."""
    orders: list[answers.Order] = []
    size, pace = 0, Pace()
    while len(orders) < len(ids) and size < answers.FULL_PAGE_BYTES:
        wanted = ids[len(orders) : len(orders) + ORDERS_PER_READ]
        found = pace.keep(listing.by_id(tx, wanted))
        orders += [answers.order(found[id]) for id in wanted]
        size += len(to_json(orders[-len(wanted) :]))
    return orders


@routes.add(f"GET {ORDER}", Role.VIEWER, "not_found")
def get_order(number: fields.Number) -> answers.Order:
    """Read an order, with its timeline."""
    with services().database.read() as tx:
        order = listing.get(tx, number)
        timeline = [cast(answers.Event, event.as_json()) for event in history.timeline(tx, order.id)]
    return {**answers.order(order), "timeline": timeline}


@routes.add(
    f"PATCH {ORDER}",
    ROLE_FOR["amend"],
    *ANY_ACTION,
    *("not_pending", "has_money", "live_attempt", "watching_only", "out_of_stock", "too_long"),
    *("already_paid", "provider_unreachable"),
)
def amend_order(caller: Caller, number: fields.Number, body: requests.Amend) -> answers.Order:
    """Change a pending order's amount, items or deadline.

    The amount and items change only while the order has no money, and no attempt that could still be paid.
    """
    change = Amendment(body.amount, body.items, body.deadline, bool(body.replace_payments))
    return answers.order(only(_actions(caller, number, body).amend(change)))


@routes.add(
    f"POST {ORDER}/payments",
    ROLE_FOR["add_attempt"],
    *ANY_ACTION,
    *ATTEMPT_REFUSALS,
    "not_pending",
    "too_many_attempts",
    "attempt_closed",
    statuses=(201, 200),
)
def register_attempt(
    caller: Caller, number: fields.Number, body: requests.Register
) -> tuple[answers.Order, int]:
    """Register a payment attempt.

    One that comes too late is refused with `not_pending`, and is still closed at its provider.
    """
    order, is_new = _actions(caller, number, body).add_attempt(new_attempt(body, number))
    return answers.order(order), 201 if is_new else 200


@routes.add(
    f"POST {ORDER}/pay",
    ROLE_FOR["pay"],
    *ANY_ACTION,
    "transaction_taken",
    "reference_reused",
    "unknown_provider",
    statuses=(200, 202),
)
def pay_order(caller: Caller, number: fields.Number, body: requests.Pay) -> tuple[answers.Order, int]:
    """Report money that the shop knows of.

    Open attempts are asked first, so that one payment never counts twice.
    202: the money is recorded, and a case is open because it is late, short, surplus or unclear.
    """
    provider = services().account(body.provider).policy.name if body.provider else None
    report = Report(body.reference, body.amount, bool(body.separate), provider, body.request_id)
    order = only(_actions(caller, number, body).pay(report))
    settled = order.status in (Status.PAID, Status.CONFIRMED) and MONEY_CASES.isdisjoint(order.stuck)
    return answers.order(order), 200 if settled else 202


@routes.add(
    f"POST {ORDER}/close",
    ROLE_FOR["close"],
    *ANY_ACTION,
    "already_paid",
    "amount_mismatch",
    "kept_open",
    "watching_only",
    statuses=(200, 202),
)
def close_order(caller: Caller, number: fields.Number, body: requests.Close) -> tuple[answers.Order, int]:
    """Close an order now.

    Its providers are asked first, and then the shop, unless the key is the shop's own.
    202: one of them has not settled it yet, and Orderwatch keeps trying.
    """
    if body.force:
        require(caller, ROLE_FOR["force_close"])
    actions = _actions(caller, number, body)
    order = only(actions.force_close(body.reason) if body.force else actions.close(body.reason))
    return answers.order(order), 200 if order.status == Status.CLOSED else 202


@routes.add(f"POST {ORDER}/cancel", ROLE_FOR["cancel"], *ANY_ACTION)
def cancel_order(caller: Caller, number: fields.Number, body: requests.Cancel) -> answers.Order:
    """Say that the shop has cancelled an order, paid or not.

    It closes at once. Money that the shop has not `refunded` opens a `paid_after_close` case.
    """
    return answers.order(only(_actions(caller, number, body).cancel(body.reason, body.refunded or False)))


@routes.add(
    f"POST {ORDER}/extend",
    ROLE_FOR["extend"],
    *ANY_ACTION,
    "not_pending",
    "not_later",
    "too_long",
    "shop_unreachable",
)
def extend_order(caller: Caller, number: fields.Number, body: requests.Extend) -> answers.Order:
    """Move a pending order's deadline later, and withdraw any close that is waiting."""
    by = None if body.seconds is None else seconds(body.seconds)
    return answers.order(only(_actions(caller, number, body).extend(by, body.deadline, body.reason)))


@routes.add(
    f"POST {ORDER}/requery", ROLE_FOR["requery"], *ANY_ACTION, "provider_unreachable", "shop_unreachable"
)
def requery_order(caller: Caller, number: fields.Number, body: requests.Action) -> answers.Order:
    """Ask the providers about each attempt now, and the shop if the order waits for its answer."""
    return answers.order(only(_actions(caller, number, body).requery()))


@routes.add(
    f"POST {ORDER}/confirm",
    ROLE_FOR["confirm"],
    *ANY_ACTION,
    "not_paid",
    "open_case",
    "not_pending",
    "provider_unreachable",
    "shop_unreachable",
)
def confirm_order(caller: Caller, number: fields.Number, body: requests.Confirm) -> answers.Order:
    """Confirm a paid order, or with `unpaid` one that is paid later. This sells its stock."""
    if body.force:
        require(caller, ROLE_FOR["force_confirm"])
        return answers.order(only(_actions(caller, number, body).force_confirm(body.reason)))
    if body.unpaid:
        require(caller, ROLE_FOR["confirm_unpaid"])
    return answers.order(only(_actions(caller, number, body).confirm(body.reason, unpaid=bool(body.unpaid))))


@routes.add(
    f"POST {ORDER}/acknowledge", ROLE_FOR["acknowledge"], *ANY_ACTION, "nothing_went_back", "bad_refunded"
)
def acknowledge_money_went_back(
    caller: Caller, number: fields.Number, body: requests.Acknowledge
) -> answers.Order:
    """End a `money_went_back` case. The order is then judged by the money that it has left."""
    return answers.order(only(_actions(caller, number, body).acknowledge(body.refunded, body.reason)))


@routes.add(f"POST {ORDER}/hold", ROLE_FOR["hold"], *ANY_ACTION, "not_paid")
def hold_order(caller: Caller, number: fields.Number, body: requests.Reasoned) -> answers.Order:
    """Keep a paid order from being confirmed."""
    return answers.order(only(_actions(caller, number, body).hold(body.reason)))


@routes.add(f"POST {ORDER}/release", ROLE_FOR["release"], *ANY_ACTION)
def release_order(caller: Caller, number: fields.Number, body: requests.Reasoned) -> answers.Order:
    """End a hold."""
    return answers.order(only(_actions(caller, number, body).release(body.reason)))


@routes.add(
    f"POST {ORDER}/reopen",
    ROLE_FOR["reopen"],
    *ANY_ACTION,
    "not_closed",
    "out_of_stock",
    "too_long",
    "watching_only",
)
def reopen_order(caller: Caller, number: fields.Number, body: requests.Reopen) -> answers.Order:
    """Reopen a closed order: as paid if its money covers it, else as pending with a new deadline."""
    timeout = DEFAULT_TIMEOUT if body.timeout_seconds is None else seconds(body.timeout_seconds)
    return answers.order(only(_actions(caller, number, body).reopen(timeout, body.reason)))
