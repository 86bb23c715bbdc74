"""Puts everything that people use into the application."""

from pathlib import Path

from babel.support import NullTranslations
from flask import Flask, g
from flask_babel import Babel, get_translations
from flask_wtf.csrf import generate_csrf

from webapp.access import first_run
from webapp.console import (
    api_keys,
    audit,
    bulk,
    erasure,
    exports,
    formats,
    guard,
    health_page,
    layout,
    money_actions,
    order_actions,
    orders,
    overview,
    pausing,
    payments,
    people,
    reports,
    rules,
    signing_in,
    single_sign_on,
    statements,
    stock,
    stuck,
    stuck_in_bulk,
    trial,
    two_step,
    webhooks,
)
from webapp.console.buttons import case_buttons, leads, needs_a_lead, order_buttons
from webapp.console.cookies import ConsoleCookies
from webapp.console.errors import install_error_pages
from webapp.console.live.install import install_live_channel
from webapp.console.live.views import in_frame, part, region
from webapp.console.viewer import LANGUAGES, may, may_do, viewer
from webapp.console.words import causes, events, terms, waiting
from webapp.runtime.services import Services

BLUEPRINTS = (
    signing_in.blueprint,
    two_step.blueprint,
    single_sign_on.blueprint,
    overview.blueprint,
    health_page.blueprint,
    stuck.blueprint,
    stuck_in_bulk.blueprint,
    trial.blueprint,
    stock.blueprint,
    statements.blueprint,
    orders.blueprint,
    order_actions.blueprint,
    payments.blueprint,
    reports.blueprint,
    money_actions.blueprint,
    bulk.blueprint,
    erasure.blueprint,
    exports.blueprint,
    pausing.blueprint,
    rules.blueprint,
    people.blueprint,
    api_keys.blueprint,
    audit.blueprint,
    webhooks.blueprint,
)


def install_console(app: Flask, services: Services) -> None:
    app.secret_key = services.database.write(first_run.session_secret)
    app.session_interface = ConsoleCookies()
    app.config.update(
        SESSION_COOKIE_NAME="orderwatch", SESSION_COOKIE_SAMESITE="Lax", WTF_CSRF_TIME_LIMIT=None
    )
    translations = str(Path(__file__).parent / "translations")
    Babel(app, default_translation_directories=translations, locale_selector=lambda: viewer().language)
    _equip_templates(app, services)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint)
    install_error_pages(app)
    install_live_channel(app, services)


def _equip_templates(app: Flask, services: Services) -> None:
    jinja = app.jinja_env
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.install_gettext_callables(  # type: ignore[attr-defined]
        lambda text: _catalog().gettext(text), lambda *forms: _catalog().ngettext(*forms), newstyle=True
    )
    filters = (*formats.FILTERS, terms.who, events.sentence, events.tone, causes.in_own_language)
    jinja.filters.update({each.__name__: each for each in filters})
    functions = (
        guard.signed_in,
        guard.this_page,
        formats.root,
        formats.section_links,
        formats.section_rows,
        order_buttons,
        case_buttons,
        needs_a_lead,
        leads,
        in_frame,
        layout.surroundings,
        may,
        may_do,
        part,
        region,
        viewer,
        waiting.closing_now,
        waiting.waits_for,
        services.now,
    )
    jinja.globals.update({each.__name__: each for each in functions})
    jinja.globals.update(csrf_token=generate_csrf, languages=LANGUAGES, terms=terms)


def _catalog() -> NullTranslations:
    """Flask-Babel looks for it anew for each phrase, which is a sixth of a list's rendering."""
    found: NullTranslations = g.get("catalog") or g.setdefault("catalog", get_translations())
    return found


def print_invitation(app: Flask) -> None:
    """For a server that `orderwatch serve`, which prints the link, did not start."""
    if path := app.extensions["orderwatch"].database.write(first_run.invitation_path):
        print(f"Create the first admin at {path} on this server", flush=True)  # the log hides tokens
