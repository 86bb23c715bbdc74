"""The table's newest paid orders, held against their provider. That proves the references and the amounts."""

from collections.abc import Iterator, Sequence

from webapp.currencies import in_major_units
from webapp.doctor.findings import Finding, ok
from webapp.doctor.providers import means_not_found
from webapp.doctor.shop import coded
from webapp.providers.protocol import Answer, Money, NoAnswer, State
from webapp.runtime.accounts import Account
from webapp.verbs.following import RowState, ShopOrder

MOST_QUERIES = 5


def examine(account: Account, orders: Sequence[ShopOrder]) -> Iterator[Finding]:
    """One order that agrees is proof. Others may have been paid another way, or in part."""
    paid = (order for order in orders if order.state == RowState.PAID and order.amount)
    sample = [
        (order, it.reference) for order in paid for it in order.attempts if it.account is account.policy
    ]
    asked: list[tuple[ShopOrder, Answer]] = []
    for order, reference in sample[:MOST_QUERIES]:
        try:
            answer = _ask(account, reference)
        except NoAnswer as error:
            yield coded(
                "fault", "provider_silent", f"Provider {account.name}, of order {order.number}: {error}"
            )
            return
        if answer.money and _agrees(order, answer.money):
            yield ok(f"Provider {account.name} has the money of order {order.number}: {_sum(answer.money)}")
            return
        asked.append((order, answer))
    if differing := [(order, answer.money) for order, answer in asked if answer.money]:
        order, money = differing[0]
        text = f"Order {order.number} is for {_sum(order)}, but {account.name} has {_sum(money)}"
        yield coded("note", "amounts_differ", text)
    elif asked and all(answer.state == State.NOT_FOUND for _, answer in asked):
        tried = ", ".join(answer.reference for _, answer in asked)
        yield coded(
            "fault", "unknown_references", f"Provider {account.name} knows none of these paid orders: {tried}"
        )


def _ask(account: Account, reference: str) -> Answer:
    try:
        return account.provider.query(reference)
    except NoAnswer as error:
        if means_not_found(error):
            return Answer(reference, State.NOT_FOUND)
        raise


def _agrees(order: ShopOrder, money: Money) -> bool:
    return order.currency == money.currency and order.amount in (money.amount, money.subtotal)


def _sum(of: ShopOrder | Money) -> str:
    return f"{in_major_units(of.amount, of.currency):f} {of.currency}"
