"""The scenes about many orders at once. Their verdicts are read from the stored orders."""

from flask_babel import lazy_gettext

from webapp.api.requests import MOST_PER_BATCH
from webapp.clock import MILLISECOND, SECOND, rfc3339
from webapp.demo.catalog import TICKET, Basket
from webapp.demo.exhibits import Closes, closes
from webapp.demo.stage import Crowd, Stage

CHART_SECONDS = 22
DUE_A_SECOND = 5
FLASH_ORDERS = 10_000
FLASH_SECONDS = 10
FAN = Basket("Festival fan (example)", TICKET)


def redis_failure(stage: Stage) -> None:
    start, count = (stage.now() // SECOND + 2) * SECOND, CHART_SECONDS * DUE_A_SECOND
    gap = SECOND // DUE_A_SECOND
    stage.chart = range(start, start + (CHART_SECONDS + 1) * SECOND, SECOND)
    stage.world.shop.make_available(TICKET.sku, FLASH_ORDERS)
    stage.world.shop.order_many(
        [(f"{stage.prefix}{n + 1}", rfc3339(start + gap // 2 + n * gap)) for n in range(count)], FAN
    )
    stage.say(
        lazy_gettext(
            "Five orders run out of time each second. An alarm clock, a program called Redis, rings for each."
        ),
        "info",
        0,
    )
    stage.wait_until(start + 4 * SECOND)
    stage.world.redis.wipe()
    stage.mark(lazy_gettext("Wiped"), "warn")
    stage.say(
        lazy_gettext("We erase every alarm. Orderwatch sets them again from its own records."), "warn", 0
    )
    stage.wait_until(start + 9 * SECOND)
    with stage.world.redis.switched_off():
        stage.mark(lazy_gettext("Stopped"), "bad")
        stage.say(
            lazy_gettext(
                "We switch the alarm clock off. The backup takes over: a sweep of the records, once a second."
            ),
            "bad",
            0,
        )
        _when_closed(stage, 16 * DUE_A_SECOND)
    stage.mark(lazy_gettext("Restarted"), "good")
    stage.say(lazy_gettext("We switch it on again, and Orderwatch sets its alarms anew."), "good", 0)
    found = _when_closed(stage, count)
    stage.end(
        lazy_gettext(
            "All %(count)s orders closed, %(early)s too early. The slowest was %(ms)s milliseconds late.",
            count=found.closed,
            early=found.early,
            ms=found.slowest // MILLISECOND,
        )
    )


def flash_sale(stage: Stage) -> None:
    shop, deadline = stage.world.shop, (stage.now() // SECOND + FLASH_SECONDS) * SECOND
    shop.make_available(TICKET.sku, FLASH_ORDERS)
    stage.product, stage.crowd = TICKET, Crowd(FLASH_ORDERS, deadline)
    stage.say(lazy_gettext("10,000 festival tickets go on sale, and the orders pour in."), "info", 0.5)
    due = [(f"{stage.prefix}{n + 1}", rfc3339(deadline)) for n in range(FLASH_ORDERS)]
    for first in range(0, FLASH_ORDERS, MOST_PER_BATCH):
        shop.order_many(due[first : first + MOST_PER_BATCH], FAN)
    stage.say(
        lazy_gettext("Sold out. Nobody starts to pay, and every order has the same deadline."), "warn", 0
    )
    stage.wait_until(deadline)
    stage.say(lazy_gettext("The deadline passes for all 10,000 in the same second."), "info", 0)
    found = _when_closed(stage, FLASH_ORDERS)
    stage.end(
        lazy_gettext(
            "All %(count)s orders closed within %(seconds)s seconds, %(early)s too early.",
            count=format(found.closed, ","),
            early=found.early,
            seconds=round(found.slowest / SECOND, 2),
        )
    )


def _when_closed(stage: Stage, count: int) -> Closes:
    def look() -> Closes:
        with stage.world.services.database.read() as tx:
            return closes(tx, stage.prefix)

    stage.wait_for(lambda: look().closed >= count)
    return look()
