"""What timeouts cost."""

from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from webapp.access.roles import Role
from webapp.api import fields, requests
from webapp.api.routing import Routes
from webapp.reports import timeouts
from webapp.web import services

routes = Routes()


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("expected a time zone's name, such as Asia/Shanghai") from None


class ReportQuery(requests.Query):
    start: fields.Time | None = Field(None, alias="from", description="Only orders created then or later.")
    to: fields.Time | None = Field(None, description="Only orders created before then.")
    zone: Annotated[str, Field(max_length=64), AfterValidator(_zone)] = Field(
        "UTC", description="The time zone of `days`, such as `Asia/Shanghai`."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start is not None and self.to is not None and self.to < self.start:
            raise ValueError("`to` comes before `from`; swap them")
        return self


@routes.add("GET /reports/timeouts", Role.VIEWER)
def report_timeouts(query: ReportQuery) -> timeouts.TimeoutReport:
    """Report what timeouts cost, how long buyers took to pay, and how long cases took."""
    return timeouts.report(services().database, query.start, query.to, ZoneInfo(query.zone))
