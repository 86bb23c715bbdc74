"""The shop: it is asked about an order that it does not have, which changes nothing."""

from collections.abc import Iterator
from typing import Literal

from webapp.doctor.findings import Finding, Verdict, fault, note
from webapp.shop import check
from webapp.webhooks.endpoints import Endpoint

WATCHING = note("Watching only: nothing is closed or refunded. The report is at /trial")


def examine(endpoint: Endpoint | None, waiting: int = 0, *, watching: bool) -> Iterator[Finding]:
    if watching:
        yield WATCHING
    if endpoint:
        yield from map(as_finding, check.examine_answer(endpoint))
        return
    if not watching:  # only a note, since not every installation has a shop to ask
        yield as_finding(check.NOBODY_TO_ASK._replace(verdict="note"))
    if waiting:
        remedy = "Set an asking endpoint again, or look these orders up in the shop and force them closed."
        yield fault(f"Orders that still wait for the shop's answer, with nobody to ask: {waiting}", remedy)


def as_finding(found: check.Finding) -> Finding:
    text = found.text if found.verdict == "ok" else f"{found.text} [{found.code}]"
    return Finding(Verdict[found.verdict.upper()], text, found.remedy)


def coded(verdict: Literal["note", "fault"], code: str, text: str) -> Finding:
    return as_finding(check.Finding(verdict, code, text))
