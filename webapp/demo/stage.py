"""One playing of a scene: what has been said so far, and what there is to look at."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import gevent
from flask_babel import LazyString, lazy_gettext
from sqlalchemy import select

from webapp.actions.orders import OrderActions
from webapp.clock import SECOND, Instant
from webapp.console.formats import money
from webapp.demo.buyers import TIME_TO_PAY
from webapp.demo.catalog import Basket, Product
from webapp.demo.exhibits import numbered
from webapp.demo.shop import PROVIDER
from webapp.demo.staff import SCRIPTED
from webapp.demo.world import World
from webapp.orders import pauses
from webapp.orders.model import FullOrder
from webapp.queries import listing
from webapp.runtime.services import CHANGED
from webapp.store.tables.orders import by_staff, events, orders

PATIENCE_SECONDS = 90
READING_SECONDS = 4.0
COUNTDOWN_SECONDS = 6.0
PAUSED: str = lazy_gettext(
    "Automatic closing is paused, and the scenes need it. Resume it, or reset the demo."
)


class Interrupted(Exception):
    """The scene cannot go on. Its argument tells the audience why."""


class Line(NamedTuple):
    at: Instant
    text: str
    tone: str


class Round(NamedTuple):
    prefix: str
    title: str


def worth(*baskets: Basket) -> LazyString:
    """In the language of whoever reads it."""
    (currency,) = {basket.product.currency for basket in baskets}
    return LazyString(money, sum(basket.amount for basket in baskets), currency)


@dataclass
class Stage:
    world: World
    scene: int
    prefix: str  # of this playing's order numbers
    began_at: Instant
    pace: float
    lines: list[Line] = field(default_factory=list)
    outcome: Line | None = None
    # The exhibits.
    numbers: list[str] = field(default_factory=list)
    product: Product | None = None
    provider: str | None = None
    shows_shop: bool = False
    statement_id: int | None = None
    rounds: list[Round] = field(default_factory=list)
    crowd: int = 0

    def now(self) -> Instant:
        return self.world.services.now()

    def say(self, text: str, tone: str = "plain", seconds: float = READING_SECONDS) -> None:
        self.lines.append(Line(self.now(), text, tone))
        self.world.services.broadcast.send(CHANGED)
        gevent.sleep(seconds / self.pace)

    def skip_ahead(self, text: str, *numbers: str, seconds: float = COUNTDOWN_SECONDS) -> None:
        """The shop brings these orders' deadlines forward."""
        self.check_the_way()
        deadline = self.now() + round(seconds / self.pace * SECOND)
        for number in numbers:
            self.world.shop.move_deadline(number, deadline)
        self.say(text, seconds=0)

    def end(self, text: str, tone: str = "good") -> None:
        self.outcome = Line(self.now(), text, tone)
        self.world.services.broadcast.send(CHANGED)

    def order(self, basket: Basket, provider: str | None = PROVIDER) -> str:
        number = f"{self.prefix}{len(self.numbers) + 1}"
        self.world.shop.order(number, basket, TIME_TO_PAY / SECOND, provider)
        self.numbers.append(number)
        return number

    def look_up(self, number: str) -> FullOrder:
        with self.world.services.database.read() as tx:
            return listing.get(tx, number)

    def colleague_on(self, number: str) -> OrderActions:
        """What the console's buttons call."""
        return OrderActions(self.world.services, SCRIPTED, {number: None})

    def wait_for(self, happened: Callable[[], object]) -> None:
        give_up = time.monotonic() + PATIENCE_SECONDS
        while True:
            done = happened()
            self.check_the_way()
            if done:
                return
            if time.monotonic() > give_up:
                raise Interrupted(lazy_gettext("What the scene was waiting for did not happen in time."))
            gevent.sleep(0.2)

    def wait_for_orders(self, holds: Callable[[FullOrder], object], *numbers: str) -> None:
        self.wait_for(lambda: all(holds(self.look_up(number)) for number in numbers))

    def check_the_way(self) -> None:
        meddling = select(events.c.id).where(
            by_staff,
            events.c.at >= self.began_at,
            events.c.actor != SCRIPTED,
            events.c.type != "case.assigned",
            select(orders.c.id).where(orders.c.id == events.c.order_id, numbered(self.prefix)).exists(),
        )
        with self.world.services.database.read() as tx:
            if pauses.current(tx):
                raise Interrupted(PAUSED)
            if tx.execute(meddling.limit(1)).first():
                raise Interrupted(
                    lazy_gettext(
                        "Someone acted on this scene's orders in the console, so the script stopped."
                    )
                )
