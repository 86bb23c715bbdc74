"""History in plain words: one sentence for each type of event."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from flask_babel import gettext, lazy_gettext

from webapp.clock import from_datetime
from webapp.console.formats import count, money, when
from webapp.console.words.causes import in_own_language
from webapp.console.words.terms import ATTEMPT_STATES, title, who
from webapp.orders.reasons import Reason
from webapp.queries.history import Event

# A placeholder is one of the event's details, or one of those that `_facts` adds.
SENTENCES = {
    "order.created": lazy_gettext("Created by %(who)s."),
    "order.amended": lazy_gettext("Changed by %(who)s. The amount is now %(money)s."),
    "order.extended": lazy_gettext("Deadline moved from %(previous)s to %(deadline)s by %(who)s."),
    "order.requeried": lazy_gettext("Payment re-queried by %(who)s."),
    "order.close_requested": lazy_gettext("Closing requested by %(who)s."),
    "order.close_withdrawn": lazy_gettext("The request to close was withdrawn by %(who)s."),
    "order.closing": lazy_gettext("Closing begun by %(who)s."),
    "order.close_deferred": lazy_gettext("Closing put off by %(who)s."),
    "order.closed": lazy_gettext("Closed by %(who)s."),
    "order.paid": lazy_gettext("Paid in full."),
    "order.confirmed": lazy_gettext("Confirmed by %(who)s. Its stock is sold."),
    "order.reopened": lazy_gettext("Reopened by %(who)s."),
    "order.stuck": lazy_gettext("Case opened: %(case)s."),
    "order.hold_added": lazy_gettext("Put on hold by %(who)s too."),
    "order.unstuck": lazy_gettext("Case ended: %(case)s."),
    "order.accepted": lazy_gettext("The money received was accepted as full payment by %(who)s."),
    "order.money_kept": lazy_gettext("%(who)s chose to keep the money, with the order closed."),
    "order.settled_elsewhere": lazy_gettext("Settled elsewhere by %(who)s, reference %(reference)s."),
    "order.cancelled": lazy_gettext("Cancelled in the shop after it timed out, as reported by %(who)s."),
    "order.erased": lazy_gettext("The buyer's details were erased by %(who)s."),
    "attempt.registered": lazy_gettext("Payment %(reference)s started at %(provider)s."),
    "attempt.changed": lazy_gettext("%(provider)s says of payment %(reference)s: %(state)s."),
    "attempt.withdrawn": lazy_gettext(
        "Payment %(reference)s withdrawn by %(who)s for a change. We began to cancel it at %(provider)s."
    ),
    "payment.received": lazy_gettext(
        "%(money)s received through %(provider)s, transaction %(transaction_id)s."
    ),
    "payment.matched": lazy_gettext(
        "Transaction %(transaction_id)s is the payment reported as %(reported_as)s."
    ),
    "payment.changed": lazy_gettext(
        "The provider says that payment %(transaction_id)s was refunded, but not by how much."
    ),
    "payment.clarified": lazy_gettext("%(who)s said that %(reported_as)s is transaction %(transaction_id)s."),
    "payment.moved": lazy_gettext("%(money)s moved to order %(to)s by %(who)s."),
    "payment.struck_out": lazy_gettext("%(money)s struck out by %(who)s: it was recorded by mistake."),
    "payment.withdrawn": lazy_gettext(
        "Transaction %(transaction_id)s belongs to order %(belongs_to)s, so it no longer counts here."
    ),
    "payment.unmatched": lazy_gettext("%(money)s received through %(provider)s matches no order."),
    "payment.dismissed": lazy_gettext("Unmatched %(money)s dismissed by %(who)s."),
    "payment.settled_elsewhere": lazy_gettext(
        "Unmatched %(money)s settled elsewhere by %(who)s, reference %(settlement)s."
    ),
    "payment.refund_requested": lazy_gettext("Refund of %(money)s requested by %(who)s."),
    "payment.refunded": lazy_gettext("%(money)s refunded, reference %(refund_id)s."),
    "payment.refund_failed": lazy_gettext("Refund of %(money)s refused."),
    "case.assigned": lazy_gettext("Case “%(case)s” assigned to %(owner)s by %(who)s."),
    "stock.counted": lazy_gettext("%(sku)s counted as %(on_hand)s by %(who)s."),
    "history.pruned": lazy_gettext("Old orders deleted: %(orders)s."),
    "closing.paused": lazy_gettext("Automatic closing paused until %(until)s by %(who)s."),
    "closing.resumed": lazy_gettext("Automatic closing resumed by %(who)s."),
}
_VARIANTS: list[tuple[str, Callable[[Event], object], str]] = [
    (
        "order.close_withdrawn",
        lambda event: event.details.get("cause"),
        lazy_gettext("The request to close lapsed, because %(who)s reported money."),
    ),
    (
        "order.stuck",
        lambda event: event.details["reason"] == Reason.ON_HOLD,
        lazy_gettext("Put on hold by %(who)s."),
    ),
    (
        "order.unstuck",
        lambda event: event.details["reason"] == Reason.ON_HOLD,
        lazy_gettext("Case ended: the hold was lifted by %(who)s."),
    ),
    (
        "order.closed",
        lambda event: event.details.get("forced"),
        lazy_gettext("Forced closed by %(who)s, without the word of the provider or the shop."),
    ),
    (
        "order.closed",
        lambda event: event.details.get("cancelled"),
        lazy_gettext("Cancelled in the shop, as reported by %(who)s."),
    ),
    (
        "order.closed",
        lambda event: event.actor.kind == "timer",
        lazy_gettext("Closed automatically: unpaid at its deadline."),
    ),
    (
        "order.extended",
        lambda event: event.details.get("shop_answered"),
        lazy_gettext("Deadline moved from %(previous)s to %(deadline)s."),
    ),
    (
        "order.amended",
        lambda event: event.details.get("deadline"),
        lazy_gettext("Changed by %(who)s. The amount is now %(money)s, and the deadline %(deadline)s."),
    ),
    (
        "order.confirmed",
        lambda event: event.details.get("forced"),
        lazy_gettext("Confirmed by %(who)s without asking the provider. Its stock is sold."),
    ),
    (
        "order.confirmed",
        lambda event: event.details.get("unpaid"),
        lazy_gettext("Confirmed unpaid by %(who)s. Its stock is sold, and the payment is still due."),
    ),
    (
        "order.paid",
        lambda event: event.details.get("source") == "free",
        lazy_gettext("Counted as paid, because there is nothing to pay."),
    ),
    (
        "order.paid",
        lambda event: event.details.get("rescued"),
        lazy_gettext("Paid in full. Rescued: the check before closing found the money."),
    ),
    (
        "payment.matched",
        lambda event: event.details.get("unclear") and not event.details.get("reported_as"),
        lazy_gettext(
            "Payment %(transaction_id)s of %(money)s may be the money counted on the shop's word. "
            "It counts once for now."
        ),
    ),
    (
        "payment.clarified",
        lambda event: event.details.get("separate") and not event.details.get("reported_as"),
        lazy_gettext("%(who)s said that the shop meant another payment than %(transaction_id)s."),
    ),
    (
        "payment.clarified",
        lambda event: not event.details.get("reported_as"),
        lazy_gettext("%(who)s said that the shop meant payment %(transaction_id)s."),
    ),
    (
        "payment.matched",
        lambda event: event.details.get("unclear"),
        lazy_gettext(
            "The payment reported as %(reported_as)s may be transaction %(transaction_id)s. "
            "It counts once for now."
        ),
    ),
    (
        "payment.clarified",
        lambda event: event.details.get("separate"),
        lazy_gettext(
            "%(who)s said that %(reported_as)s is another payment than transaction %(transaction_id)s."
        ),
    ),
    (
        "payment.received",
        lambda event: event.details.get("moved_from"),
        lazy_gettext("%(money)s moved here from order %(moved_from)s by %(who)s."),
    ),
    (
        "payment.refunded",
        lambda event: event.details.get("kind") == "elsewhere",
        lazy_gettext("%(money)s recorded as returned by %(who)s."),
    ),
    (
        "payment.matched",
        lambda event: not event.details.get("reported_as"),
        lazy_gettext(
            "Payment %(transaction_id)s of %(money)s takes the place of the money counted on the shop's word."
        ),
    ),
    (
        "payment.refunded",
        lambda event: event.details.get("kind") == "shop",
        lazy_gettext("%(money)s refunded by the shop."),
    ),
    (
        "payment.received",
        lambda event: event.details.get("source") == "shop",
        lazy_gettext("%(money)s counted on the shop's word, until the payment itself is named."),
    ),
    (
        "payment.received",
        lambda event: event.details.get("source") == "check",
        lazy_gettext("%(money)s found by asking %(provider)s, transaction %(transaction_id)s."),
    ),
    (
        "payment.received",
        lambda event: not event.details.get("provider"),
        lazy_gettext("%(money)s recorded by %(who)s, reference %(reference)s."),
    ),
]
_PAYMENT_CHANGES = {
    "disputed": lazy_gettext("The buyer disputes %(money)s of payment %(transaction_id)s."),
    "dispute_won": lazy_gettext("The shop won the dispute, so %(money)s counts again."),
    "dispute_lost": lazy_gettext("The buyer won the dispute, so %(money)s has gone back."),
    "raised": lazy_gettext("The provider now gives %(money)s as the total of payment %(transaction_id)s."),
}
_DEFERRALS = {
    "money": lazy_gettext("Closing put off, because %(who)s reported money."),
    "processing": lazy_gettext("Closing put off, because %(who)s says that a payment is under way."),
    "provider_unreachable": lazy_gettext("Closing put off, because %(who)s gives no usable answer."),
    "shop_unreachable": lazy_gettext("Closing put off, because the shop cannot be reached."),
    "watching": lazy_gettext("Closing put off, because Orderwatch now only watches."),
}
_SHOP_ANSWERS = {
    "closed": lazy_gettext(
        "%(event)s The shop answered that it has cancelled the order, or does not have it."
    ),
    "open": lazy_gettext("%(event)s The shop answered that the order is still open."),
    "paid": lazy_gettext("%(event)s The shop answered that it has the money."),
}
_CASE_EVENTS = ("order.stuck", "order.unstuck", "case.assigned")  # their `reason` is the kind of case
_TONES = {
    **dict.fromkeys(("order.created", "order.extended", "order.reopened"), "info"),
    **dict.fromkeys(("order.paid", "order.confirmed", "payment.received", "order.unstuck"), "good"),
    **dict.fromkeys(("order.stuck", "payment.unmatched", "payment.refund_failed"), "bad"),
}


def tone(event: Event) -> str:
    return _TONES.get(event.type, "plain")


def sentence(event: Event) -> str:
    special = (words for type, applies, words in _VARIANTS if type == event.type and applies(event))
    change = _PAYMENT_CHANGES.get(event.details.get("change", ""))
    deferral = (
        _DEFERRALS.get(event.details.get("cause", "")) if event.type == "order.close_deferred" else None
    )
    words = next(special, None) or change or deferral or SENTENCES.get(event.type)
    if words is None:
        return event.type
    said = str(words) % _facts(event)
    if answer := event.details.get("shop_answered"):
        said = str(_SHOP_ANSWERS[answer]) % {"event": said}
    remark = event.details.get("detail" if event.type in _CASE_EVENTS else "reason") or event.details.get(
        "detail"
    )
    if remark and _is_ours(event):
        remark = in_own_language(remark)
    return str(gettext("%(event)s “%(remark)s”", event=said, remark=remark)) if remark else said


def _is_ours(event: Event) -> bool:
    """Whether its remark is in our words or a provider's, and not a person's."""
    if event.type == "order.stuck":
        return bool(event.details["reason"] != Reason.ON_HOLD)
    of_money = event.type in ("payment.refunded", "payment.refund_failed", "payment.changed")
    return of_money and event.details.get("kind") != "elsewhere" and not event.details.get("reason")


def _facts(event: Event) -> dict[str, Any]:
    facts = {**event.details, "who": who(event.actor)}
    if "amount" in facts:
        facts["money"] = money(facts["amount"], facts["currency"])
    for name in ("deadline", "previous", "until"):
        if isinstance(facts.get(name), str):
            facts[name] = when(from_datetime(datetime.fromisoformat(facts[name])))
    if event.type in _CASE_EVENTS:
        facts["case"] = title(facts["reason"])
    if "state" in facts:
        facts["state"] = ATTEMPT_STATES.get(facts["state"], facts["state"])
    if "on_hand" in facts:
        facts["on_hand"] = count(facts["on_hand"])
    return facts
