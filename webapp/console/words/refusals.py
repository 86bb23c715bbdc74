"""Why an action was refused, in the viewer's language."""

from collections.abc import Iterable
from typing import Any

from flask_babel import gettext, lazy_gettext

from webapp.console.formats import count, money, when
from webapp.console.words.causes import in_own_language
from webapp.console.words.terms import SHOP_MAY_CANCEL, STATUSES, who
from webapp.orders.pauses import Pause
from webapp.queries.changes import Change
from webapp.refusals import Refusal

# By code. A placeholder is one of the refusal's facts.
EXPLANATIONS = {
    "already_asking": lazy_gettext(
        "Endpoint #%(endpoint)s is asked already, and only one can be. Stop asking that one first."
    ),
    "already_paid": lazy_gettext("The order has been paid, so it was not closed."),
    "amount_mismatch": lazy_gettext(
        "The order holds money that does not match its amount. Keep it or give it back first."
    ),
    "bad_cursor": lazy_gettext("This link to a page of the list is broken. Start from the first page."),
    "bad_end": lazy_gettext("A pause must end in the future, and within 7 days."),
    "bad_name": lazy_gettext("Use a name of 1 to 64 printable characters."),
    "bad_password": lazy_gettext("Use a password of 8 to 1,024 characters."),
    "bad_url": lazy_gettext("Enter an address that starts with http:// or https://."),
    "case_ended": lazy_gettext("This case has already ended."),
    "case_taken": lazy_gettext("%(owner)s has taken this case in the meantime."),
    "forbidden_address": lazy_gettext("Link-local and cloud metadata addresses are refused."),
    "kept_open": lazy_gettext("The order was not closed. It stays open until %(deadline)s."),
    "link_spent": lazy_gettext("This link is wrong, or has been used."),
    "name_taken": lazy_gettext("There is already a person named %(name)s."),
    "no_provider": lazy_gettext(
        "No provider has confirmed more than the order needs. If the rest did come, return it another way."
    ),
    "in_use": lazy_gettext(
        "The order has an open case, a pending refund or a payment that can still be made. "
        "Erase it when that is over."
    ),
    "not_a_statement": lazy_gettext(
        "This is not a daily statement of this account. That has these columns: %(headings)s."
    ),
    "statement_cut_short": lazy_gettext("The file is cut short or damaged. Download it again."),
    "statement_lacks_ids": lazy_gettext(
        "The file does not name its payments in full, and asking Stripe failed: %(error)s. Download it "
        "again with the time zone set to UTC. Under Columns, tick payment_intent_id and created_utc, or "
        "PaymentIntent ID in an export of payments."
    ),
    "statement_not_at_provider": lazy_gettext(
        "Stripe has no record of line %(line)s at its time on %(day)s (UTC). Download this account's "
        "file for that one day, with the time zone set to UTC."
    ),
    "statement_of_another_day": lazy_gettext(
        "The file has lines of %(found)s, so it is not the statement of %(day)s."
    ),
    "statement_of_another_merchant": lazy_gettext(
        "The file is for merchant %(found)s, and this account is %(ours)s."
    ),
    "statement_of_no_day": lazy_gettext("There can be no statement of %(day)s."),
    "statement_spoiled": lazy_gettext(
        "A spreadsheet has changed this file, as line %(line)s shows. Send it as the provider gives it."
    ),
    "statement_unreadable": lazy_gettext("The file cannot be read. %(cause)s"),
    "not_closed": lazy_gettext("Only a closed order can be reopened. Its status is now: %(status)s."),
    "not_found": lazy_gettext("Nothing by that name or number was found."),
    "not_later": lazy_gettext("The new deadline must be in the future, and later than the present one."),
    "not_paid": lazy_gettext("This needs a paid order. Its status is now: %(status)s."),
    "not_pending": lazy_gettext("This needs a pending order. Its status is now: %(status)s."),
    "not_that_much": lazy_gettext("The order holds only %(money)s."),
    "nothing_to_accept": lazy_gettext("The order has no short or surplus money to accept."),
    "nothing_to_clarify": lazy_gettext("The order has no report that is unclear."),
    "nothing_to_keep": lazy_gettext("This needs an open or closed order that holds money."),
    "nothing_to_refund": lazy_gettext("The order has no money that it does not need."),
    "nothing_to_settle": lazy_gettext("The order has no open case about money that can end in this way."),
    "nothing_went_back": lazy_gettext("The order has no open case about money that went back."),
    "bad_refunded": lazy_gettext("Say how much was refunded: from 0 up to what was paid."),
    "open_case": lazy_gettext("The order has an open case. Settle that first."),
    "provider_unreachable": lazy_gettext("%(provider)s gave no usable answer: %(error)s"),
    "refund_failed": lazy_gettext("The provider refused the refund. %(detail)s"),
    "same_order": lazy_gettext("The money is on that order already."),
    "shop_unreachable": lazy_gettext("The shop gave no usable answer: %(error)s"),
    "switched_off": lazy_gettext("This is switched off here."),
    "throttled": lazy_gettext("Too many wrong passwords. Try again in 5 minutes."),
    "too_long": lazy_gettext("An order can stay open for 90 days at most."),
    "endpoint_name_taken": lazy_gettext("Endpoint #%(endpoint)s has that name already."),
    "too_many_endpoints": lazy_gettext("There can be 20 endpoints at most."),
    "transaction_taken": lazy_gettext("That transaction is already recorded on order %(number)s."),
    "unclear_payment": lazy_gettext("First say whether the report is the same payment or another."),
    "unknown_event_type": lazy_gettext("There is no event type %(type)s."),
    "watching_only": lazy_gettext("Orderwatch only watches: it closes, reopens and refunds nothing."),
    "wrong_password": lazy_gettext("The name or the password is wrong."),
    # Of signing in.
    "managed_elsewhere": lazy_gettext("%(name)s uses single sign-on. Change this at the provider."),
    "name_is_anothers": lazy_gettext(
        "Another account here is named %(name)s. An admin must remove it before you can use single sign-on."
    ),
    "no_role": lazy_gettext("Your account at the provider has no role in Orderwatch. Ask an admin."),
    "sso_failed": lazy_gettext("Single sign-on failed. Try again, or show an admin this: %(error)s"),
    "too_many_codes": lazy_gettext(
        "Too many wrong codes. Try again in %(minutes)s min, or use a recovery code."
    ),
    "two_step_is_off": lazy_gettext("%(name)s does not use two-step sign-in."),
    "two_step_is_on": lazy_gettext("Two-step sign-in is on already."),
    "weak_password": lazy_gettext(
        "That password is too common or too easy to guess. Try a few unrelated words."
    ),
    "wrong_code": lazy_gettext("The code is wrong, or has been used. Wait for the next one."),
    # Of bulk jobs, exports and people.
    "already_closed": lazy_gettext("The order is already closed."),
    "already_started": lazy_gettext("Nothing was done: %(starter)s has started this job already."),
    "close_withdrawn": lazy_gettext("The order was given more time meanwhile."),  # in jobs run by 0.1.0
    "last_admin": lazy_gettext("%(name)s is the last admin. Make someone else an admin first."),
    "list_too_long": lazy_gettext("The list is too long. Paste only the column of order numbers."),
    "no_orders": lazy_gettext("There are no orders in this list."),
    "no_such_job": lazy_gettext("There is no such bulk job. A preview is kept for a day."),
    "nothing_to_ask": lazy_gettext("No payment has been started, so there is no provider to ask."),
    "open_quote": lazy_gettext("The list has a quotation mark that is never closed. Remove it."),
    "processing_error": lazy_gettext("Something went wrong on our side. The cause is in the server's log."),
    "prose": lazy_gettext(
        "Line %(line)s has words that are not order numbers: “%(text)s”. "
        "Keep only the numbers, one on each line."
    ),
    "search_cut_short": lazy_gettext(
        "This search has over 10,000 matches, so its list is incomplete. Narrow it."
    ),
    "too_many_orders": lazy_gettext("A bulk action takes 10,000 orders at most. Narrow or split the list."),
}
_CONFIRMED_UNPAID = lazy_gettext("The order has been confirmed unpaid, so it was not closed.")
# What made an order's version change.
_DEEDS = {
    "order.extended": lazy_gettext("it was extended"),
    "order.closed": lazy_gettext("it was closed"),
    "order.close_requested": lazy_gettext("a close was requested"),
    "order.close_withdrawn": lazy_gettext("the close was withdrawn"),
    "order.closing": lazy_gettext("closing was begun"),
    "order.close_deferred": lazy_gettext("closing was put off"),
    "order.stuck": lazy_gettext("it was put on hold"),
    "order.hold_added": lazy_gettext("it was put on hold"),
    "order.unstuck": lazy_gettext("its hold or case was ended"),
    "order.paid": lazy_gettext("it was paid"),
    "order.confirmed": lazy_gettext("it was confirmed"),
    "order.reopened": lazy_gettext("it was reopened"),
    "payment.received": lazy_gettext("money was received"),
    "order.accepted": lazy_gettext("its money was kept"),
    "order.money_kept": lazy_gettext("its money was kept"),
    "order.settled_elsewhere": lazy_gettext("its money was settled another way"),
    "payment.struck_out": lazy_gettext("money was struck out"),
    "payment.clarified": lazy_gettext("a report was clarified"),
    "payment.refund_failed": lazy_gettext("a refund was refused"),
    "payment.moved": lazy_gettext("money was moved"),
    "payment.refund_requested": lazy_gettext("a refund was requested"),
    "payment.refunded": lazy_gettext("money was refunded"),
}


def explain(refusal: Refusal) -> str:
    """A code with no wording here keeps its own message."""
    facts: dict[str, Any] = {name: "" if fact is None else fact for name, fact in refusal.facts.items()}
    if refusal.code == "stale":
        return _stale(facts)
    if refusal.code == "out_of_stock":
        return " ".join([gettext("There is not enough stock."), *map(_shortage, facts["missing"])])
    if "lacks" in facts:
        return str(gettext("The file lacks the column %(lacks)s. Export it again with that column.", **facts))
    if "status" in facts:
        facts["status"] = STATUSES[facts["status"]]
    for cause in facts.keys() & {"error", "detail"}:
        facts[cause] = in_own_language(str(facts[cause]))
    if "starter" in facts:
        facts["starter"] = who(facts["starter"])
    if "amount" in facts:
        facts["money"] = money(facts["amount"], facts["currency"])
    if "deadline" in facts:
        facts["deadline"] = when(facts["deadline"])
    words = _CONFIRMED_UNPAID if facts.get("unpaid") else EXPLANATIONS.get(refusal.code)
    said = (str(words) % facts).strip() if words else str(refusal)
    if facts.get("shop_may_cancel"):
        said = f"{said} {SHOP_MAY_CANCEL}"
    return f"{said} {meanwhile(facts.get('changes', ()))}".strip()


def _stale(facts: dict[str, Any]) -> str:
    if "pause" in facts:
        present = pause_in_words(facts["pause"]) if facts["pause"] else gettext("Automatic closing is on.")
        return " ".join([gettext("Nothing was done, because the pause has changed."), present])
    if "taken" in facts:
        taken = ", ".join(f"{number} ({owner})" for number, owner in facts["taken"])
        return str(
            gettext("Nothing was done, because cases were taken in the meantime: %(cases)s.", cases=taken)
        )
    if "on_hand" in facts:
        return str(
            gettext(
                "Nothing was saved: the count has just changed to %(count)s.", count=count(facts["on_hand"])
            )
        )
    told = _told(facts.get("changes", ()))
    if not told:
        return str(gettext("Nothing was done, because the order has changed."))
    return str(gettext("Nothing was done, because the order has changed: %(changes)s.", changes=told))


def pause_in_words(pause: Pause) -> str:
    said = gettext("Paused by %(who)s until %(when)s.", who=who(pause.actor), when=when(pause.until))
    return f"{said} “{pause.reason}”" if pause.reason else str(said)


def meanwhile(changes: Iterable[Change]) -> str:
    told = _told(changes)
    return str(gettext("Meanwhile %(changes)s.", changes=told)) if told else ""


def _told(changes: Iterable[Change]) -> str:
    return str(gettext("; ")).join(
        gettext(
            "%(deed)s by %(who)s on %(when)s",
            deed=_DEEDS.get(event) or gettext("it was edited"),
            who=who(actor),
            when=when(at),
        )
        for event, actor, at in changes
    )


def _shortage(missing: dict[str, Any]) -> str:
    return str(gettext("%(sku)s: %(wanted)s needed, %(available)s available.", **missing))
