from webapp.clock import DAY, Instant, rfc3339
from webapp.orders import pauses
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.pauses import Pause, PauseKind
from webapp.refusals import Refusal
from webapp.runtime.services import Services
from webapp.store.database import Transaction

LONGEST_PAUSE = 7 * DAY


def pause(services: Services, actor: Actor, until: Instant, reason: str | None = None) -> None:
    """With no reason, a pause that is under way keeps its own."""

    def work(book: Book) -> None:
        if not book.now < until <= book.now + LONGEST_PAUSE:
            raise Refusal("bad_end", "until: a pause ends in the future, and within 7 days.")
        why = reason or present_reason(book.tx)
        pauses.begin(book.tx, Pause(PauseKind.ADMIN, until, actor, why))
        book.record(None, "closing.paused", until=rfc3339(until), reason=why)

    services.change(actor, work)


def present_reason(tx: Transaction) -> str | None:
    present = pauses.current(tx)
    return present.reason if present and present.kind == PauseKind.ADMIN else None


def resume(services: Services, actor: Actor) -> None:
    """Also ends the grace after an outage. The next sweep closes what is overdue."""

    def work(book: Book) -> None:
        if pauses.current(book.tx):
            pauses.end(book.tx)
            book.record(None, "closing.resumed")

    services.change(actor, work)
