"""What surrounds every page: the navigation and the banners."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flask import Flask, current_app, render_template
from flask_babel import lazy_gettext

from webapp.access.roles import ROLE_FOR, Role
from webapp.console import health
from webapp.orders import pauses
from webapp.orders.pauses import Pause, PauseKind
from webapp.queries import queue
from webapp.shop import progress
from webapp.store.database import Transaction
from webapp.web import services
from webapp.webhooks import endpoints


class NavEntry(NamedTuple):
    endpoint: str  # every page of its blueprint marks the entry as current
    label: str
    icon: str
    role: Role = Role.VIEWER
    section: str = "work"  # or "manage"


NAVIGATION: Sequence[NavEntry] = (
    NavEntry("overview.overview", lazy_gettext("Overview"), "home"),
    NavEntry("orders.order_list", lazy_gettext("Orders"), "orders"),
    NavEntry("stuck.stuck_queue", lazy_gettext("Stuck"), "alert"),
    NavEntry("payments.payment_list", lazy_gettext("Payments"), "card"),
    NavEntry("reports.report", lazy_gettext("Reports"), "chart"),
    NavEntry("trial.report", lazy_gettext("Trial"), "search"),
    NavEntry("stock.stock_list", lazy_gettext("Stock"), "box"),
    NavEntry("statements.statement_list", lazy_gettext("Statements"), "check"),
    NavEntry("bulk.job_list", lazy_gettext("Bulk actions"), "layers"),
    NavEntry("system.health_page", lazy_gettext("Health"), "pulse", section="manage"),
    NavEntry("pausing.switch", lazy_gettext("Automatic closing"), "pause", ROLE_FOR["pause"], "manage"),
    NavEntry("rules.every_rule", lazy_gettext("Rules"), "check", ROLE_FOR["set_rules"], "manage"),
    NavEntry("people.everyone", lazy_gettext("People"), "people", Role.ADMIN, "manage"),
    NavEntry("api_keys.every_key", lazy_gettext("API keys"), "key", Role.ADMIN, "manage"),
    NavEntry("audit.log", lazy_gettext("Audit log"), "log", Role.ADMIN, "manage"),
    NavEntry("webhooks.endpoint_list", lazy_gettext("Webhooks"), "send", section="manage"),
)


@dataclass
class Layout:
    """Add to `layout_of(app)` to put an entry, or a template of your own, on every page."""

    navigation: list[NavEntry] = field(default_factory=lambda: list(NAVIGATION))
    banners: list[str] = field(default_factory=list)
    sign_in_page: str = "login.html"


def layout_of(app: Flask) -> Layout:
    found: Layout = app.extensions.setdefault("layout", Layout())
    return found


def surroundings() -> dict[str, Any]:
    with services().database.read() as tx:
        return {
            "layout": layout_of(current_app),
            "open_cases": queue.open_count(tx),
            "pause": pause_in_force(tx),
            "trial": _trial(tx),
            "outages": health.outages(tx),
            "shop_outage": health.shop_outage(tx),
        }


def _trial(tx: Transaction) -> dict[str, Any]:
    watch = services().watch
    return {
        "runs": watch.by_setting or watch.followed(tx),
        "watching": watch.applies(tx),
        "stale": stale_reading(tx),
    }


def stale_reading(tx: Transaction) -> progress.Progress | None:
    reading = progress.current(tx) if services().settings.shop.query else None
    return reading if reading and reading.is_stale(tx.now) else None


def pause_in_force(tx: Transaction) -> Pause | None:
    """A short grace holds nothing back once there is a shop to ask."""
    pause = pauses.current(tx)
    if pause and pause.kind == PauseKind.GRACE and services().watch.applies(tx):
        return None
    short = pause and pause.kind == PauseKind.GRACE and pause.last_deadline is None
    return None if short and endpoints.asking(tx) else pause


def render_surroundings() -> str:
    """Its regions are live on every page."""
    return render_template("surroundings.html", **surroundings())
