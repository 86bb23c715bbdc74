"""The rule that gives more time to an order that fell due in an outage."""

from webapp.clock import SECOND
from webapp.orders import cases, money, rules, transitions
from webapp.orders.book import Book
from webapp.orders.model import LONGEST_LIFE, Order
from webapp.orders.reasons import Reason


def give_more_time(book: Book, order: Order) -> bool:
    """Whether it did. It is part of `review`, since the answer that ends an outage would close the order."""
    if order.close_source not in transitions.TRIGGERS or not _met_an_outage(order) or money.holds(order):
        return False
    seconds = book.rules.values.get(rules.MORE_TIME, 0)
    deadline = min(book.now + seconds * SECOND, order.created_at + LONGEST_LIFE)
    if deadline <= book.now or book.watching:
        return False
    transitions.keep_open(book, order, deadline, rules.actor(rules.MORE_TIME))
    return True


def _met_an_outage(order: Order) -> bool:
    question = order.question
    if order.shop_agrees or order.shop_may_have_cancelled:
        return False  # the shop has cancelled it, or may have
    # A shop that is back cancels the order when asked, so this cannot wait for its answer.
    if question and question.failures >= cases.FAILURES_UNTIL_STUCK:
        return True
    was_stuck = cases.find(order, Reason.PROVIDER_UNREACHABLE) is not None
    return was_stuck and not any(each.failures for each in order.attempts if not each.finished)
