"""The seven scenes. One plays at a time, and everyone who has the tour open watches the same one."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from flask_babel import lazy_gettext
from gevent.pool import Group

from webapp.clock import MINUTE
from webapp.demo import crowd_scenes, scenes
from webapp.demo.stage import PAUSED, Interrupted, Stage
from webapp.demo.world import World
from webapp.orders import pauses
from webapp.refusals import Refusal

log = logging.getLogger(__name__)

LINGERS = 3 * MINUTE


class Scene(NamedTuple):
    script: Callable[[Stage], None]
    title: str
    question: str
    watch: str


SCENES = {
    1: Scene(
        scenes.last_unit,
        lazy_gettext("The last unit"),
        lazy_gettext("A buyer takes it and never pays."),
        lazy_gettext("Watch the lantern leave the shelf and come back."),
    ),
    2: Scene(
        scenes.lost_callback,
        lazy_gettext("The lost payment"),
        lazy_gettext("The shop never hears of it."),
        lazy_gettext("Compare the order's status with the payment provider's books."),
    ),
    3: Scene(
        scenes.last_word,
        lazy_gettext("The shop's last word"),
        lazy_gettext("It knows what no provider does."),
        lazy_gettext("Compare each order's status with the shop's own table."),
    ),
    4: Scene(
        scenes.provider_outage,
        lazy_gettext("The provider goes down"),
        lazy_gettext("Nobody can say who has paid."),
        lazy_gettext("Watch the orders wait, then sort themselves out."),
    ),
    5: Scene(
        scenes.statement,
        lazy_gettext("The daily statement"),
        lazy_gettext("Money comes unannounced."),
        lazy_gettext("Watch two closed orders turn out to be paid."),
    ),
    6: Scene(
        crowd_scenes.redis_failure,
        lazy_gettext("The alarm clock breaks"),
        lazy_gettext("Do orders still close on time?"),
        lazy_gettext("Each square is an order. Its colour says what closed it."),
    ),
    7: Scene(
        crowd_scenes.flash_sale,
        lazy_gettext("A flash sale"),
        lazy_gettext("1,000 orders expire at once."),
        lazy_gettext("Watch the squares when the countdown ends. Each is 5 orders."),
    ),
}
BUSY: str = lazy_gettext("A scene is playing. Wait for it to end.")
NO_REDIS: str = lazy_gettext(
    "This machine has no Redis to break. Install redis-server or valkey-server, and start the demo again."
)


class Tour:
    def __init__(self, world: World, pace: float) -> None:
        self.stage: Stage | None = None
        self.played: set[int] = set()
        self._world, self._pace = world, pace
        self._takes: Counter[int] = Counter()
        self._greenlets = Group()

    @property
    def playing(self) -> bool:
        return self.stage is not None and self.stage.outcome is None

    @property
    def on_show(self) -> Stage | None:
        """A while after a scene ends, the next visitor finds the introduction again."""
        outcome = self.stage and self.stage.outcome
        return None if outcome and self._world.services.now() - outcome.at > LINGERS else self.stage

    @property
    def possible(self) -> list[int]:
        return [number for number in SCENES if not self.lacks(number)]

    def lacks(self, number: int) -> str | None:
        needs_redis = SCENES[number].script is crowd_scenes.redis_failure
        return NO_REDIS if needs_redis and not self._world.redis.url else None

    def play(self, number: int) -> None:
        """Raises Interrupted if something is in the way."""
        with self._world.services.database.read() as tx:
            paused = pauses.current(tx)
        if obstacle := self.lacks(number) or (paused and PAUSED) or (self.playing and BUSY):
            raise Interrupted(obstacle)
        self._takes[number] += 1
        prefix = f"SCENE{number}-{self._takes[number]}-"
        self.stage = Stage(self._world, number, prefix, self._world.services.now(), self._pace)
        self._greenlets.spawn(self._perform, self.stage)

    def stop(self) -> None:
        self._greenlets.kill()

    def _perform(self, stage: Stage) -> None:
        try:
            self._world.handler.connect()
            SCENES[stage.scene].script(stage)
            self.played.add(stage.scene)
        except Interrupted as interruption:
            stage.end(interruption.args[0], "warn")
        except Refusal as refusal:
            stage.end(lazy_gettext("A step of the script was refused: %(why)s", why=str(refusal)), "warn")
        except Exception:
            log.exception("Scene %s failed", stage.scene)
            stage.end(lazy_gettext("The scene failed. The cause is in the demo's terminal."), "bad")
