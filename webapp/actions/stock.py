from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.stock import Level
from webapp.runtime.services import Services


def recount(services: Services, actor: Actor, sku: str, on_hand: int, expected: int | None = None) -> Level:
    def work(book: Book) -> Level:
        previous, level = book.stock_changes.recount(sku, on_hand, expected)
        if previous != on_hand:
            book.record(None, "stock.counted", sku=sku, on_hand=on_hand, previous=previous)
        return level

    return services.change(actor, work)
