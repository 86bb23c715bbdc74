"""The shop: it is asked about an order that it does not have, which changes nothing."""

from collections.abc import Iterator

from webapp.doctor.findings import Finding, Verdict, fault
from webapp.shop import check
from webapp.webhooks.endpoints import Endpoint


def examine(endpoint: Endpoint | None, waiting: int = 0) -> Iterator[Finding]:
    if endpoint:
        yield from map(as_finding, check.examine_answer(endpoint))
        return
    yield as_finding(check.NOBODY_TO_ASK._replace(verdict="note"))  # not every installation has a shop to ask
    if waiting:
        remedy = "Set an asking endpoint again, or look these orders up in the shop and force them closed."
        yield fault(f"Orders that still wait for the shop's answer, with nobody to ask: {waiting}", remedy)


def as_finding(found: check.Finding) -> Finding:
    text = found.text if found.verdict == "ok" else f"{found.text} [{found.code}]"
    return Finding(Verdict[found.verdict.upper()], text, found.remedy)
