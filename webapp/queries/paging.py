"""Keyset cursors: the sort key of a page's last row."""

import re

from webapp.refusals import Refusal

NEWEST = 10**18 - 1  # a cursor holds it, and no id reaches it
_CURSOR = re.compile(r"(-?[0-9]{1,18})_([0-9]{1,18})")


def write_cursor(key: int, id: int) -> str:
    return f"{key}_{id}"


def read_cursor(cursor: str) -> tuple[int, int]:
    if match := _CURSOR.fullmatch(cursor):
        return int(match[1]), int(match[2])
    raise bad_cursor()


def bad_cursor() -> Refusal:
    return Refusal("bad_cursor", "cursor: pass the next_cursor of an earlier page, unchanged.")
