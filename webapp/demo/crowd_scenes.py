"""The scenes about many orders at once. Their verdicts are read from the stored orders.

These orders have timeouts, which run from when each is stored, so slow placing never counts as late closing.
"""

from flask_babel import lazy_gettext

from webapp.demo.catalog import TICKET, TICKETS, Basket
from webapp.demo.exhibits import Closes, closes
from webapp.demo.stage import Round, Stage, worth

A_ROUND = 16
FIRST_DUE_SECONDS, ROUND_SECONDS = 1.5, 5
FLASH_SECONDS = 8
FAN = Basket("Festival fan (example)", TICKET)


def redis_failure(stage: Stage) -> None:
    stage.world.shop.make_available(TICKET.sku, TICKETS)
    _place_a_round(stage, lazy_gettext("Alarm clock working"))
    stage.say(
        lazy_gettext("Each order has an alarm, in a program called Redis. It rings at the deadline."),
        "info",
        0,
    )
    _when_closed(stage)
    _place_a_round(stage, lazy_gettext("Every alarm erased"))
    stage.world.redis.wipe()
    stage.say(lazy_gettext("We erase every alarm. The deadlines are still in the database."), "warn", 0)
    _when_closed(stage)
    with stage.world.redis.switched_off():
        _place_a_round(stage, lazy_gettext("Alarm clock off"))
        stage.say(
            lazy_gettext("We switch the alarm clock off. Its backup, a sweep of the database, carries on."),
            "bad",
            0,
        )
        found = _when_closed(stage)
    stage.say(lazy_gettext("We switch it on again."), "good", 1)
    _end(stage, found)


def _place_a_round(stage: Stage, title: str) -> None:
    this = Round(f"{stage.prefix}{len(stage.rounds) + 1}-", title)
    gap = ROUND_SECONDS / stage.pace / A_ROUND
    due = [(f"{this.prefix}{n + 1}", FIRST_DUE_SECONDS + n * gap) for n in range(A_ROUND)]
    stage.world.shop.order_many(due, FAN)
    stage.rounds.append(this)


def flash_sale(stage: Stage) -> None:
    shop = stage.world.shop
    shop.make_available(TICKET.sku, TICKETS)
    stage.product, stage.crowd = TICKET, TICKETS
    stage.say(lazy_gettext("1,000 festival tickets go on sale."), "info")
    shop.order_many([(f"{stage.prefix}{n + 1}", FLASH_SECONDS / stage.pace) for n in range(TICKETS)], FAN)
    stage.say(lazy_gettext("All are ordered at once, with seconds to pay. Nobody pays."), "warn", 0)
    stage.wait_for(lambda: _look(stage).closed)
    stage.say(lazy_gettext("Time is up. The shop is asked about every order before it closes."), "info", 0)
    _end(stage, _when_closed(stage))


def _end(stage: Stage, found: Closes) -> None:
    stage.end(
        lazy_gettext(
            "All %(count)s orders have closed, and %(money)s of tickets are back on sale.",
            money=worth(*[FAN] * found.closed),
            count=format(found.closed, ","),
        )
    )


def _look(stage: Stage) -> Closes:
    with stage.world.services.database.read() as tx:
        return closes(tx, stage.prefix)


def _when_closed(stage: Stage) -> Closes:
    while (found := _look(stage)).closed < found.placed:
        stage.wait_for(lambda: _look(stage).closed > found.closed)  # patient for as long as there is progress
    return found
