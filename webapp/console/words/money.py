"""An order's figures in support's words. A dialog and its result message show the same lines."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flask_babel import gettext, lazy_gettext

from webapp.console.formats import money
from webapp.console.words.terms import SHOP_MAY_CANCEL, STATUSES, paid_but_in_doubt
from webapp.orders import figures
from webapp.orders.figures import Figures
from webapp.orders.model import Order, Refund, RefundKind
from webapp.providers.protocol import RefundState

LABELS = {
    "due": lazy_gettext("Due"),
    "received": lazy_gettext("Received"),
    "gone_back": lazy_gettext("Gone back"),
    "going_back": lazy_gettext("On its way back"),
    "written_off": lazy_gettext("Written off"),
    "kept": lazy_gettext("Kept"),
    "still_to_pay": lazy_gettext("Still to pay"),
    "to_give_back": lazy_gettext("To give back"),
}
_OUTSTANDING = ("going_back", "still_to_pay", "to_give_back")


class Line(NamedTuple):
    name: str
    currency: str
    before: int
    after: int


def lines(before: Order, after: Order) -> list[Line]:
    """Those that are not zero on both sides."""
    old, new = ({each.currency: each for each in figures.of(order)} for order in (before, after))
    found = [
        Line(
            name,
            code,
            getattr(old.get(code, Figures(code)), name),
            getattr(new.get(code, Figures(code)), name),
        )
        for code in old | new
        for name in LABELS
    ]
    return [line for line in found if line.before or line.after]


def sums(order: Order) -> dict[str, str]:
    """Each figure in all its currencies. What is due and what was received are there even if zero."""
    every = figures.of(order)
    found = {
        name: " + ".join(money(getattr(each, name), each.currency) for each in every if getattr(each, name))
        for name in LABELS
    }
    nothing = money(0, order.currency)
    return {name: text or nothing for name, text in found.items() if text or name in ("due", "received")}


def result(changes: Sequence[tuple[Order, Order]]) -> str:
    return " ".join(sentence for before, after in changes for sentence in _sentences(before, after))


def _sentences(before: Order, after: Order) -> list[str]:
    said = [gettext("Order %(number)s: %(status)s.", number=after.number, status=STATUSES[after.status])]
    if before.version == after.version:
        said.append(gettext("Nothing has changed."))
    elif after.close_wanted_at and after.kept_on_closing:
        said.append(gettext("It closes once its providers and the shop agree."))
    if paid_but_in_doubt(after):
        said.append(str(SHOP_MAY_CANCEL))
    for line in lines(before, after):
        outstanding = line.name in _OUTSTANDING
        if line.after if outstanding else line.before != line.after:
            said.append(_figure(line.name, money(line.after, line.currency)))
    known = {refund.id for refund in before.refunds}
    sent = [each.id for each in after.refunds if each.kind == RefundKind.OURS and each.id not in known]
    return said + [gettext("The refund's reference is %(reference)s.", reference=id) for id in sent]


def _figure(name: str, sum: str) -> str:
    return str(gettext("%(label)s: %(money)s.", label=LABELS[name], money=sum))


def changed(before: Order, after: Order) -> list[str]:
    moved = (line for line in lines(before, after) if line.after and line.before != line.after)
    return [_figure(line.name, money(line.after, line.currency)) for line in moved]


def bulk_refund(sent: Mapping[str, Sequence[Refund]]) -> str:
    said = []
    for name, state in (("gone_back", RefundState.SUCCEEDED), ("going_back", RefundState.PENDING)):
        totals: Counter[str] = Counter()
        for refund in (each for refunds in sent.values() for each in refunds if each.state == state):
            totals[refund.currency] += refund.amount
        if totals:
            said.append(_figure(name, " + ".join(money(sum, code) for code, sum in totals.items())))
    if refused := [n for n, refunds in sent.items() if any(r.state == RefundState.FAILED for r in refunds)]:
        said.append(gettext("The provider refused to refund: %(numbers)s.", numbers=", ".join(refused)))
    if left := [number for number, refunds in sent.items() if not refunds]:
        said.append(gettext("Not refunded, so look at them again: %(numbers)s", numbers=", ".join(left)))
    return " ".join(said)


def is_settled(changes: Sequence[tuple[Order, Order]]) -> bool:
    """Something was done, and nothing is left to do or to wait for."""
    return all(
        before.version != after.version
        and not paid_but_in_doubt(after)
        and not (after.stuck or after.close_wanted_at or any(each.going_back for each in figures.of(after)))
        for before, after in changes
    )
