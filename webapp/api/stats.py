"""Counts, and the switch that pauses automatic closing."""

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR, Role
from webapp.actions import pausing
from webapp.api import answers, requests
from webapp.api.routing import Routes
from webapp.queries import stats
from webapp.web import services
from webapp.webhooks.value_kinds import CLOSERS

routes = Routes()


@routes.add("GET /stats", Role.VIEWER)
def get_stats() -> answers.Stats:
    """Read exact counts."""
    with services().database.read() as tx:
        now = stats.read(tx)
    return {
        "orders": now.orders,
        "stuck": now.stuck,
        "open_cases": now.open_cases,
        "closed_by": {source: now.totals[f"closed_by:{source}"] for source in CLOSERS},
        "rescued": now.totals["rescued"],
        "units_released": now.totals["units_released"],
        "paused_until": answers.time(now.pause.until if now.pause else None),
    }


@routes.add("PUT /pause", ROLE_FOR["pause"], "bad_end")
def pause_closing(caller: Caller, body: requests.NewPause) -> answers.Pause:
    """Keep timers from closing orders until a set time. Checks for money go on."""
    pausing.pause(services(), caller.actor, body.until, body.reason)
    return {"paused_until": answers.time(body.until)}


@routes.add("DELETE /pause", ROLE_FOR["pause"])
def resume_closing(caller: Caller) -> answers.Pause:
    """End a pause now."""
    pausing.resume(services(), caller.actor)
    return {"paused_until": None}
