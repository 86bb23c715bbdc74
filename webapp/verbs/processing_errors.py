"""Setting aside an order on which our own code keeps failing, so that all the others go on."""

from webapp.orders import cases
from webapp.orders.book import Book
from webapp.orders.model import Sum
from webapp.orders.reasons import Reason


def set_aside(book: Book, order_id: int, error: str) -> None:
    """Touches as little as it can, and skips `review`, which may be what fails."""
    order = book.lock([order_id])[order_id]
    order.close_due_at = order.confirm_due_at = None
    cases.open_case(book, order, Reason.PROCESSING_ERROR, Sum(order.amount, order.currency), error)
