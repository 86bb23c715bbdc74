"""The event feed, for shops that would rather pull than receive webhooks."""

from typing import cast

from pydantic import Field
from typing_extensions import TypedDict

from webapp.access.roles import Role
from webapp.api import answers, requests
from webapp.api.routing import Routes
from webapp.orders.limits import (
    LARGEST_ID,
)
from webapp.web import services

routes = Routes()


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
    """Read events, oldest first. A reader that passes `next` as `after` gets each one once."""
    found = services().feed.page(query.after, query.limit)
    shown = [cast(answers.Event, event.as_json()) for event in found]
    return {"events": shown, "next": found[-1].id if found else query.after}
