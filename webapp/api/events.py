"""The event feed, for shops that would rather pull than receive webhooks."""

from typing import cast

from pydantic import Field
from pydantic_core import to_json
from typing_extensions import TypedDict

from webapp.access.roles import Role
from webapp.api import answers, requests
from webapp.api.routing import Routes
from webapp.limits import LARGEST_ID
from webapp.runtime.turns import Pace
from webapp.web import services

routes = Routes()
EVENTS_PER_READ = 100  # an amendment's event carries the whole basket


class EventQuery(requests.Query):
    after: int = Field(
        0, ge=0, le=LARGEST_ID, description="The `next` of the previous page; 0 for the beginning."
    )
    limit: int = Field(100, ge=1, le=1_000)


class EventPage(TypedDict):
    events: list[answers.Event]
    next: int


@routes.add("GET /events", Role.VIEWER)
def list_events(query: EventQuery) -> EventPage:
    """Read events, oldest first. A reader that passes `next` as `after` gets each one once.

    A page ends early once it passes 4 MiB.
    """
    shown: list[answers.Event] = []
    after, size, pace = query.after, 0, Pace()
    while len(shown) < query.limit and size < answers.FULL_PAGE_BYTES:
        wanted = min(query.limit - len(shown), EVENTS_PER_READ)
        found = pace.keep(services().feed.page(after, wanted))
        more = [cast(answers.Event, event.as_json()) for event in found]
        shown += more
        after, size = found[-1].id if found else after, size + len(to_json(more))
        if len(found) < wanted:
            break
    return {"events": shown, "next": after}
