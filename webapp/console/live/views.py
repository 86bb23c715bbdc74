"""Live views: pages whose regions are rendered again after each change, and pushed to those who show them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple

from flask import Flask, abort, current_app, g, render_template, request
from flask.ctx import RequestContext
from markupsafe import Markup
from werkzeug.test import create_environ

from webapp.console.guard import View, this_page
from webapp.console.layout import render_surroundings
from webapp.console.viewer import Viewer
from webapp.runtime.turns import Pace, let_others_run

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
    (g.get("pace") or g.setdefault("pace", Pace())).keep(None)  # a page of rows takes several turns
    if not in_frame():
        return caller()
    unchanged = subject is not None and g.previous.subjects.get(name) == subject
    g.frame.parts[name] = g.previous.parts[name] if unchanged else str(caller())
    g.frame.subjects[name] = subject
    return Markup(f"<!--part {name}-->")


def take_turns() -> str:
    """`{{ take_turns() }}`, between the pieces of a page that no deadline should wait for the whole of."""
    let_others_run()
    return ""


def may_watch(app: Flask, key: ViewKey) -> bool:
    if key.page == SURROUNDINGS:
        return True
    if not re.fullmatch(r"/(?!/)[!-~]*", key.page):
        return False
    with _request_for(app, key):
        return _allowed_view(key.viewer) is not None


def render_frame(app: Flask, key: ViewKey, previous: Frame) -> Frame:
    with _request_for(app, key):
        frame = Frame()
        g.viewer, g.frame, g.previous = key.viewer, frame, previous
        if key.page == SURROUNDINGS:
            render_surroundings()
        else:
            (_allowed_view(key.viewer) or abort(403))(**request.view_args or {})
        return frame


def _request_for(app: Flask, key: ViewKey) -> RequestContext:
    """A request of its own, which has no cookies: nothing of one person can reach another."""
    path, _, query = key.page.partition("?")
    return app.request_context(create_environ(path or "/", query_string=query) | {"SCRIPT_NAME": key.root})


def _allowed_view(viewer: Viewer) -> View | None:
    """Judged on the view that this request was routed to, so no spelling of a URL can pass for another."""
    marks = vars(current_app.view_functions[request.endpoint]) if request.endpoint else {}
    allowed = "render_live" in marks and viewer.role is not None and viewer.role.may(marks["role"])
    return marks["render_live"] if allowed else None
