"""Live views: pages whose regions are rendered again after each change, and pushed to those who show them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple
from urllib.parse import unquote

from flask import Flask, current_app, g, render_template, request
from markupsafe import Markup
from werkzeug.exceptions import HTTPException
from werkzeug.test import create_environ

from webapp.console.guard import View, this_page
from webapp.console.layout import render_surroundings
from webapp.console.viewer import Viewer

SURROUNDINGS = ""  # in place of a page: what every page has around it

Parts = dict[str, str]  # HTML by name. A region's name is `#` and its element's id.


@dataclass
class Frame:
    parts: Parts = field(default_factory=dict)
    subjects: dict[str, object] = field(default_factory=dict)


class ViewKey(NamedTuple):
    page: str
    root: str  # where the application is mounted
    viewer: Viewer


def live(template: str) -> Callable[[Callable[..., Any]], View]:
    """Below `@needs`, on a function that returns the template's values, or else a redirect."""

    def decorate(load: Callable[..., Any]) -> View:
        @wraps(load)
        def render(**arguments: Any) -> Any:
            values = load(**arguments)
            if not isinstance(values, dict):
                return values
            return render_template(template, live_page=this_page(), **values)

        vars(render)["render_live"] = render
        return render

    return decorate


def in_frame() -> bool:
    """Whether this rendering is for the live channel, which wants only the regions."""
    return "frame" in g


def region(id: str, classes: str = "", *, caller: Callable[[], str]) -> Markup:
    """`{% call region("id") %}`: an element whose content stays current. Regions do not nest."""
    content = caller()
    if in_frame():
        g.frame.parts[f"#{id}"] = str(content)
        return Markup()
    return Markup('<div id="{}" class="{}">{}</div>').format(id, classes, content)


def part(name: str, subject: object = None, *, caller: Callable[[], str]) -> str:
    """`{% call part("name") %}`, within a region: a row, say, that is sent only when it differs.

    Given a `subject` that is all it shows, it is not even rendered while that stays equal.
    """
    if not in_frame():
        return caller()
    unchanged = subject is not None and g.previous.subjects.get(name) == subject
    g.frame.parts[name] = g.previous.parts[name] if unchanged else str(caller())
    g.frame.subjects[name] = subject
    return Markup(f"<!--part {name}-->")


def may_watch(page: str, viewer: Viewer) -> bool:
    if not (page.startswith("/") and page.isascii()):
        return False
    try:
        endpoint, _ = current_app.url_map.bind("").match(unquote(page.partition("?")[0]), "GET")
    except HTTPException:
        return False
    marks = vars(current_app.view_functions[endpoint])
    return "render_live" in marks and viewer.role is not None and viewer.role.may(marks["role"])


def render_frame(app: Flask, key: ViewKey, previous: Frame) -> Frame:
    """In a request of its own, which has no cookies: nothing of one person can reach another."""
    path, _, query = key.page.partition("?")
    environ = create_environ(path or "/", query_string=query) | {"SCRIPT_NAME": key.root}
    with app.request_context(environ):
        frame = Frame()
        g.viewer, g.frame, g.previous = key.viewer, frame, previous
        if key.page == SURROUNDINGS:
            render_surroundings()
        else:
            vars(app.view_functions[str(request.endpoint)])["render_live"](**request.view_args or {})
        return frame
