"""Why an open order is still open once its time is up."""

from typing import NamedTuple

from flask import g
from flask_babel import gettext

from webapp.orders import money, pauses
from webapp.orders.model import Order
from webapp.orders.pauses import Pause, PauseKind
from webapp.orders.reasons import Reason
from webapp.orders.watching import shop_is_asked
from webapp.providers.protocol import State
from webapp.web import services


class Closing(NamedTuple):
    pause: Pause | None
    asks_shop: bool  # read only during a pause
    watching: bool


def closing_now() -> Closing:
    """All that `waits_for` depends on besides the order."""
    if "closing" not in g:
        with services().database.read() as tx:
            pause = pauses.current(tx)
            g.closing = Closing(pause, bool(pause and shop_is_asked(tx)), services().watch.last_seen)
    found: Closing = g.closing
    return found


def waits_for(order: Order) -> str:
    """Before its deadline: what it will wait for then."""
    live = [attempt for attempt in order.attempts if not attempt.finished]
    if closing_now().watching:
        said = gettext("Overdue")
    elif Reason.PROCESSING_ERROR in order.stuck or money.holds(order):
        said = gettext("waiting for a person")
    elif order.close_wanted_at is None and _is_paused(order, has_provider=bool(live)):
        said = gettext("closing is paused")
    elif order.waits_its_turn:
        said = gettext("waiting its turn")
    elif order.question and order.question.waiting:
        said = gettext("waiting for the shop")
    elif any(attempt.failures for attempt in live):
        said = gettext("provider not answering")
    elif any(attempt.state == State.PROCESSING for attempt in live):
        said = gettext("payment processing")
    else:
        said = gettext("checking payment") if live else gettext("about to close")
    return str(said)


def _is_paused(order: Order, *, has_provider: bool) -> bool:
    pause, asks_shop, _ = closing_now()
    if pause is None or order.deadline >= pause.until:
        return False
    held_by_grace = order.deadline <= (pause.last_deadline or 0) or not (asks_shop or has_provider)
    return pause.kind == PauseKind.ADMIN or held_by_grace
