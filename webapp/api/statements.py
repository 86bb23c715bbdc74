"""Uploading a provider's daily statement, and what came of it."""

import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR, Role
from webapp.api import requests
from webapp.api.routing import File, Routes
from webapp.statements import listing, loading, model, sums
from webapp.statements.files import packing
from webapp.web import services

routes = Routes()
StatementId = Annotated[int, Field(ge=1, lt=2**53, description="The statement's `id`.", examples=[1])]
Count = Annotated[int, Field(description="Lines, as first found. Final once it is `done`.")]
REFUSALS = (
    *("unknown_provider", "not_a_statement", "statement_cut_short", "statement_of_another_day"),
    *("statement_of_another_merchant", "statement_of_no_day", "statement_spoiled", "statement_unreadable"),
    *("statement_lacks_ids", "statement_not_at_provider"),
)


class Upload(requests.Query):
    account: str = Field(description="The provider account's name.", pattern=r"^[ -~]{1,64}$")
    date: Annotated[datetime.date, BeforeValidator(datetime.date.fromisoformat)] = Field(
        description="The day that it covers, in the provider's time zone."
    )


class StatementSides(TypedDict):
    """In minor units, before fees."""

    theirs: int
    ours: Annotated[int, Field(description="As our books stood when the statement came.")]
    difference: Annotated[int, Field(description="Theirs less ours.")]


class StatementSum(TypedDict):
    """What a statement's lines add up to in one currency."""

    currency: str
    payments: StatementSides
    refunds: StatementSides


class Statement(TypedDict):
    """One account's statement of one day, held against our payments and refunds."""

    id: int
    account: str
    date: str
    state: Literal["checking", "done"]
    matched: Count
    only_theirs: Count
    only_ours: Count
    different: Count
    sums: Annotated[list[StatementSum], Field(description="Final once it is `done`.")]
    passed_over: Annotated[
        dict[str, int], Field(description="How many lines were no payment or refund, by kind, such as `fee`.")
    ]
    replaced_by: Annotated[int | None, Field(description="A later, different file for the same day.")]


@routes.add(
    "POST /statements", ROLE_FOR["upload"], *REFUSALS, statuses=(200, 201), most_bytes=packing.MOST_SENT
)
def upload_statement(caller: Caller, query: Upload, file: File) -> tuple[Statement, int]:
    """Upload a day's statement, just as the provider gives it.

    The file is the body. Lines that were sent before get a 200, with the statement that they made then.
    """
    statement, is_new = loading.upload(services(), caller.actor, query.account, query.date, file)
    return _answer(statement), 201 if is_new else 200


@routes.add("GET /statements/<statement_id>", Role.VIEWER, "not_found")
def get_statement(statement_id: StatementId) -> Statement:
    """Read how a statement compares."""
    with services().database.read() as tx:
        return _answer(listing.get(tx, statement_id))


def _answer(it: model.Statement) -> Statement:
    return {
        "id": it.id,
        "account": it.account,
        "date": it.day,
        "state": "done" if it.stage == model.Stage.DONE else "checking",
        "matched": it.matched,
        "only_theirs": it.only_theirs,
        "only_ours": it.only_ours,
        "different": it.different,
        "sums": [
            {"currency": currency, "payments": _sides(each.payments), "refunds": _sides(each.refunds)}
            for currency, each in sums.by_currency(it.sums).items()
        ],
        "passed_over": it.passed_over or {},
        "replaced_by": it.replaced_by,
    }


def _sides(pair: sums.Pair) -> StatementSides:
    return {"theirs": pair.theirs, "ours": pair.ours, "difference": pair.difference}
