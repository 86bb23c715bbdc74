"""What Orderwatch may decide by itself."""

from typing import Annotated, Any, cast

from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR, Role
from webapp.actions import rules as actions
from webapp.api import fields, requests
from webapp.api.routing import Routes
from webapp.orders import rules
from webapp.web import services

routes = Routes()
_EXAMPLE: dict[str, Any] = {rules.REOPEN: True, rules.REFUND: {"USD": 5000}}


class RuleChange(requests.Body):
    """A rule that is left out stays as it is. `null` turns one off."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    reopen_late_payments: bool | None = Field(
        None, description="Reopen an order that timed out when late money covers it, while stock lasts."
    )
    refund_late_up_to: dict[fields.Currency, fields.Amount] | None = Field(
        None, description="Otherwise refund late money up to this sum, by currency. It replaces every sum."
    )
    seconds_after_outage: Annotated[int, Field(ge=0, le=rules.MOST_SECONDS)] | None = Field(
        None, description="More time for an order that fell due in an outage. 0 is off."
    )


class Rules(TypedDict):
    """Off is `false`, `{}` and `0`."""

    reopen_late_payments: bool
    refund_late_up_to: dict[str, int]
    seconds_after_outage: int


@routes.add("GET /rules", Role.VIEWER)
def get_rules() -> Rules:
    """Read the rules."""
    with services().database.read() as tx:
        return cast(Rules, rules.current(tx).as_set())


@routes.add("PUT /rules", ROLE_FOR["set_rules"])
def set_rules(caller: Caller, body: RuleChange) -> Rules:
    """Change the rules that the body names."""
    named = {name: value or {} if name == rules.REFUND else value for name, value in body}
    wanted = {name: value for name, value in named.items() if name in body.model_fields_set}
    return cast(Rules, actions.change(services(), caller.actor, wanted))
