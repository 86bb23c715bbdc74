"""The stuck queue, and decisions about money that matches no order."""

from webapp.access.keys import Caller
from webapp.access.roles import ROLE_FOR, Role
from webapp.actions import unmatched_money
from webapp.actions.money import MoneyActions
from webapp.api import answers, fields, requests
from webapp.api.routing import Routes
from webapp.queries import queue
from webapp.statements import cases as statement_cases
from webapp.web import services

routes = Routes()
CASE = "/cases/<case_id>"
ANY_DECISION = ("not_found", "case_ended")


@routes.add("GET /cases", Role.VIEWER, "bad_cursor")
def list_cases(query: requests.CaseQuery) -> answers.CasePage:
    """List open cases, those without an order too.

    The largest amount comes first if they are all in one currency; otherwise the oldest does.
    """
    filter = queue.Filter(query.reason, query.currency)
    with services().database.read() as tx:
        page = queue.page(tx, query.limit, query.cursor, filter)
    return {"cases": [answers.case(entry) for entry in page.entries], "next_cursor": page.next_cursor}


@routes.add(f"POST {CASE}/attach", ROLE_FOR["attach"], *ANY_DECISION)
def attach_payment(caller: Caller, case_id: fields.CaseId, body: requests.Attach) -> answers.Case:
    """Give unmatched money to an order."""
    rule = unmatched_money.attaching(case_id, body.reason)
    MoneyActions(services(), caller.actor, [(body.number, None)]).decide(rule)
    return _case(case_id)


@routes.add(f"POST {CASE}/dismiss", ROLE_FOR["dismiss"], *ANY_DECISION)
def dismiss_payment(caller: Caller, case_id: fields.CaseId, body: requests.Dismiss) -> answers.Case:
    """Dismiss unmatched money as no concern of any order, or a difference from a statement."""
    statement_cases.dismiss_either(services(), caller.actor, case_id, body.reason)
    return _case(case_id)


@routes.add(f"POST {CASE}/settle", ROLE_FOR["settle"], *ANY_DECISION)
def settle_payment_elsewhere(
    caller: Caller, case_id: fields.CaseId, body: requests.Settlement
) -> answers.Case:
    """Record that unmatched money was returned another way."""
    unmatched_money.settle_elsewhere(services(), caller.actor, case_id, body.reference)
    return _case(case_id)


def _case(case_id: int) -> answers.Case:
    with services().database.read() as tx:
        return answers.case(queue.get(tx, case_id))
