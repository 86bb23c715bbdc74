"""All that a live view may know of who is looking, since those who agree on it share one rendering."""

from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from flask import g, request

from webapp.access.roles import ROLE_FOR, Role
from webapp.console.guard import signed_in
from webapp.web import services

LANGUAGES = {"en": "English", "zh_Hans": "简体中文"}
NOT_WHILE_WATCHING = ("close", "force_close", "keep", "keep", "refund", "reopen")


class Viewer(NamedTuple):
    language: str
    zone: ZoneInfo
    role: Role | None


def viewer() -> Viewer:
    found: Viewer | None = g.get("viewer")
    if found is None:
        person = signed_in()
        found = g.viewer = Viewer(_language(), _zone(), person.role if person else None)
    return found


def may(needed: str) -> bool:
    return _may(viewer().role, needed)


def may_do(*actions: str) -> bool:
    """Any of them."""
    role, refused = viewer().role, NOT_WHILE_WATCHING if services().watch.last_seen else ()
    return any(_may(role, ROLE_FOR[action]) and action not in refused for action in actions)


@cache
def _may(role: Role | None, needed: str) -> bool:
    return role is not None and role.may(Role(needed))


def _language() -> str:
    if (chosen := request.cookies.get("language")) in LANGUAGES:
        return chosen
    spoken = (tag[:2].lower() for tag in request.accept_languages.values())
    return "zh_Hans" if next((each for each in spoken if each in ("en", "zh")), None) == "zh" else "en"


def _zone() -> ZoneInfo:
    """The browser's own, which its script puts in a cookie."""
    try:
        return ZoneInfo(request.cookies.get("zone", "UTC"))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo("UTC")
