from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"  # worth knowing, and nothing is wrong
    FAULT = "FAULT"


class Finding(NamedTuple):
    verdict: Verdict
    text: str
    remedy: str | None = None


def ok(text: str) -> Finding:
    return Finding(Verdict.OK, text)


def note(text: str) -> Finding:
    return Finding(Verdict.NOTE, text)


def fault(text: str, remedy: str) -> Finding:
    return Finding(Verdict.FAULT, text, remedy)
