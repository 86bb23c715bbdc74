"""Reports that leave out too much: a bare "paid", or no amount. Beside a provider's payment, each is unclear.

Such a report is an entry of its own, marked `unclear`, until the shop says more or a person decides.
"""

from webapp.orders import money
from webapp.orders.book import Book
from webapp.orders.model import Order, Payment, Source
from webapp.payments import stand_ins, unmatched


def unreported(order: Order) -> list[Payment]:
    """The payments that a vague report may have meant."""
    return [each for each in order.payments if (each.account or each.moved_from) and not each.reported_as]


def may_not_be_the_rest(order: Order, row: Payment) -> bool:
    """With no amount it is what is due. But the shop may have meant a short payment, or not known of it."""
    if row.reported_amount is not None or row.stands_for or order.awaits_payment_on_delivery:
        return False  # a deposit was known to whoever confirmed the order
    its = (each for each in unreported(order) if each.currency == row.currency)
    return row.amount < order.total and any(money.unrefunded(each, order.refunds) for each in its)


def clarify(book: Book, order: Order, row: Payment, separate: bool, amount: int | None) -> None:
    payment = next(reversed(unreported(order)), row)
    facts = {**unmatched.describe(payment), "reported_as": row.reference, "separate": separate}
    book.record(order, "payment.clarified", **facts)
    if row.source != Source.SHOP:
        _resize(book, order, row, (amount or row.amount) if separate else 0)
        row.unclear = False
        return
    if separate:
        _resize(book, order, row, row.amount + row.unclear_amount)
        row.stands_for = ""
        for refund in order.refunds:
            if refund.account is None and any(refund.payment_id == each.id for each in unreported(order)):
                refund.payment_id = row.id  # it was made of the shop's word
    stand_ins.explain(book, order, row, row.unclear_amount)


def complete(book: Book, order: Order, row: Payment, amount: int | None, provider: str | None) -> None:
    """The shop has sent it again with what it left out, so it is judged like any other report."""
    order.version += 1
    row.unclear, row.stands_for = False, provider
    if amount is not None:
        _resize(book, order, row, amount)
        row.reported_amount = amount
    meant = (each for each in unreported(order) if each.account and stand_ins.may_be(row, each))
    if row.awaits_provider and (payment := next(meant, None)):
        stand_ins.claim(payment, row)
        stand_ins.remove(book, order, row, payment)
        unmatched.record_match(book, order, payment, row.reference)


def _resize(book: Book, order: Order, row: Payment, amount: int) -> None:
    if more := amount - row.amount:
        event = "payment.received" if more > 0 else "payment.struck_out"
        book.record(order, event, **unmatched.describe(row) | {"amount": abs(more)})
        row.reported_amount, row.amount = row.reported_amount or row.amount, amount
