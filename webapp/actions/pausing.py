from webapp.clock import DAY, Instant, rfc3339
from webapp.orders import pauses
from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.orders.pauses import Pause, PauseKind
from webapp.refusals import Refusal
from webapp.runtime.services import Services

LONGEST_PAUSE = 7 * DAY


def pause(
    services: Services, actor: Actor, until: Instant, reason: str | None = None, seen: str | None = None
) -> None:
    """With no reason, a pause that is under way keeps its own. `seen`: the `mark` of what the person saw."""

    def work(book: Book) -> None:
        if not book.now < until <= book.now + LONGEST_PAUSE:
            raise Refusal("bad_end", "until: a pause ends in the future, and within 7 days.")
        present = pauses.current(book.tx)
        _refuse_if_changed(present, seen)
        why = reason or reason_of(present)
        pauses.begin(book.tx, Pause(PauseKind.ADMIN, until, actor, why))
        book.record(None, "closing.paused", until=rfc3339(until), reason=why)

    services.change(actor, work)


def reason_of(present: Pause | None) -> str | None:
    return present.reason if present and present.kind == PauseKind.ADMIN else None


def resume(services: Services, actor: Actor, seen: str | None = None) -> bool:
    """False if no pause or grace was under way. The next sweep closes what is overdue."""

    def work(book: Book) -> bool:
        if present := pauses.current(book.tx):
            _refuse_if_changed(present, seen)
            pauses.end(book.tx)
            book.record(None, "closing.resumed")
        return present is not None

    return services.change(actor, work)


def mark(present: Pause | None) -> str:
    """Tells one pause from another."""
    return f"{present.until} {present.actor}" if present else ""


def _refuse_if_changed(present: Pause | None, seen: str | None) -> None:
    if seen not in (None, mark(present)):
        raise Refusal("stale", "The pause has changed.", pause=present, mark=mark(present))
