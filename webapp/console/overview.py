"""The monitor: what falls due, what it is worth, and whether anyone needs to act. On a desk and on a wall."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from typing import Any

from flask import Blueprint, current_app, session
from flask_babel import gettext
from markupsafe import Markup

from webapp.access import sessions
from webapp.access.roles import Role
from webapp.clock import MINUTE, Duration, Instant, from_datetime, to_datetime
from webapp.console import checklist, guard, health
from webapp.console.due_counts import DueCounts
from webapp.console.formats import span
from webapp.console.guard import needs
from webapp.console.layout import pause_in_force, render_surroundings, stale_reading
from webapp.console.live.views import in_frame, live, take_turns
from webapp.console.runway import BEHIND, Runway
from webapp.console.viewer import viewer
from webapp.orders.model import Status
from webapp.orders.reasons import Reason
from webapp.queries import ended, history, listing, queue
from webapp.queries.listing import Filter
from webapp.queries.sums import Sums
from webapp.runtime import backlogs
from webapp.store.database import Transaction
from webapp.timers.health import Health, Problem
from webapp.web import services
from webapp.webhooks import endpoints

blueprint = Blueprint("overview", __name__)

ROWS = 6
END_WITH_THE_OUTAGE = (Reason.PROVIDER_UNREACHABLE, Reason.SHOP_UNREACHABLE)


@blueprint.get("/")
@needs(Role.VIEWER)
@live("overview/page.html")
def overview() -> dict[str, Any]:
    with services().database.read() as tx:
        return _monitor(tx) | {
            "upcoming": listing.page(tx, Filter([Status.PENDING], since=tx.now), ROWS).orders,
            "feed": history.latest(tx, ROWS),
        }


@blueprint.get("/wall")
@needs(Role.VIEWER)
@live("overview/wall.html")
def wall() -> dict[str, Any]:
    with services().database.read() as tx:
        values = _monitor(tx) | {"on_wall": True}
    if in_frame():
        return values
    return values | {"notices": Markup(render_surroundings()), "stays_signed_in": _stay_signed_in()}


def _stay_signed_in() -> bool:
    """The wall loads itself again every few hours, which renews its session.

    An unattended screen must not keep the right to act, nor outlast what single sign-on allowed.
    """
    if guard.person().role != Role.VIEWER or not guard.person().has_password:
        return False
    token = guard.token()
    services().database.write(lambda tx: sessions.renew(tx, token))
    session.modified = True  # the cookie's signature has an age limit too
    return True


def _monitor(tx: Transaction) -> dict[str, Any]:
    counts: DueCounts = current_app.extensions.setdefault("due_counts", DueCounts(services()))
    state = _state(tx)
    _take_turns()
    lately = ended.read(tx, _midnight(tx.now), tx.now - tx.now % MINUTE - BEHIND)
    _take_turns()
    due = counts.current(tx)
    _take_turns()
    runway = Runway(tx.now, due, lately, services().accounts)
    _take_turns()
    trade = Sums()
    for sums in (due.ahead, *lately.today.values()):
        trade.include(sums)
    return state | {
        "trade": trade,
        "due": due,
        "counted_earlier": due.began_at < tx.now,
        "today": lately.today,
        "runway": runway,
        "broken": [each for each in lately.checkouts.values() if each.looks_broken],
        "take_turns": _take_turns,
    }


def _take_turns() -> str:
    """A monitor is redrawn several times a second, and no deadline should wait for the whole of that."""
    return take_turns() if in_frame() else ""


def _midnight(now: Instant) -> Instant:
    zone = viewer().zone
    return from_datetime(datetime.combine(to_datetime(now).astimezone(zone).date(), time(), zone))


def _state(tx: Transaction) -> dict[str, Any]:
    by_reason: defaultdict[str, Sums] = defaultdict(Sums)
    for_a_person = Sums()
    for reason, currency, cases, amount in queue.at_risk(tx):
        by_reason[reason].add(currency, cases, amount)
        if reason not in END_WITH_THE_OUTAGE:
            for_a_person.add(currency, cases, amount)
    errors = queue.Filter(Reason.PROCESSING_ERROR, unowned=True)
    unclaimed = queue.open_count(tx, errors) if Reason.PROCESSING_ERROR in by_reason else 0
    _take_turns()
    providers, asking = health.providers(tx), endpoints.asking(tx)
    down = [provider for provider in providers if provider.down]
    outages = health.outages(tx) if down else None
    _take_turns()
    # The banner on every page speaks for an outage that holds orders up.
    faults = _faults(
        health.behind(tx),
        services().alarms.health(),
        [] if outages else down,
        unclaimed,
        bool(stale_reading(tx)),
    )
    return {
        "by_reason": dict(sorted(by_reason.items(), key=lambda pair: -pair[1].orders)),
        "for_a_person": for_a_person,
        "down": [provider.name for provider in down],
        "outages": outages,
        "shop": asking and health.shop(tx, asking),
        "shop_outage": health.shop_outage(tx),
        "pause": pause_in_force(tx),
        "checklist": checklist.unfinished(tx, asking) if services().may_call_out else None,
        "backlogs": list(backlogs.current(services(), tx)),
        "faults": list(faults),
    }


def _faults(
    behind: Duration | None,
    redis: Health,
    down: Sequence[health.CallHealth],
    unclaimed_errors: int,
    table_is_stale: bool,
) -> Iterator[str]:
    """What support cannot mend. Whoever claims a processing error takes on telling engineering of it."""
    if behind:
        yield gettext("Closing is %(span)s behind.", span=span(behind))
    if redis.configured and (redis.problem == Problem.UNREACHABLE or not redis.reachable):
        yield gettext("Redis cannot be reached. Orders still close, up to a second late.")
    elif redis.problem:
        yield gettext("Redis is not announcing deadlines. Orders still close, by the other triggers.")
    if down:
        yield gettext("No answer from %(providers)s.", providers=", ".join(each.name for each in down))
    if table_is_stale:
        yield gettext("The shop's table is not being read.")
    if unclaimed_errors:
        yield gettext("Some orders were set aside after a processing error.")
