"""Puts everything that programs call into the application."""

from flask import Blueprint, Flask, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from webapp.actions.callbacks import Callbacks
from webapp.actions.intake import Intake
from webapp.api import (
    callbacks,
    cases,
    docs,
    erasure,
    events,
    health,
    intake,
    metrics,
    money,
    orders,
    payments,
    problems,
    reports,
    rules,
    statements,
    stats,
    stock,
)
from webapp.api.callers import Callers
from webapp.api.routing import AnyText
from webapp.refusals import Refusal
from webapp.runtime.services import Services
from webapp.store.database import DatabaseUnavailable

ROUTES = [
    *intake.routes,
    *orders.routes,
    *money.routes,
    *payments.routes,
    *erasure.routes,
    *cases.routes,
    *rules.routes,
    *stock.routes,
    *statements.routes,
    *stats.routes,
    *reports.routes,
    *events.routes,
]


def install_api(app: Flask, services: Services) -> None:
    app.extensions |= {"callers": Callers(services), "intake": Intake(services)}
    app.extensions["callbacks"] = {name: Callbacks(services, it) for name, it in services.accounts.items()}
    app.url_map.converters["text"] = AnyText
    api = Blueprint("api", __name__)
    for route in ROUTES:
        api.add_url_rule(route.rule, route.view.__name__, route, methods=[route.method])
    outside = (callbacks.blueprint, docs.blueprint_for(ROUTES), health.blueprint, metrics.blueprint)
    for blueprint in (api, *outside):
        app.register_blueprint(blueprint)
    app.register_error_handler(Refusal, problems.refuse)
    app.register_error_handler(DatabaseUnavailable, _database_problem)
    app.register_error_handler(HTTPException, http_problem)


def _database_problem(_error: DatabaseUnavailable) -> Response:
    return problems.refuse(Refusal("database_unavailable", "The database cannot be reached. Try again."))


def http_problem(error: HTTPException) -> Response:
    status = error.code or 500
    code = {413: "too_large", 500: "internal_error"}.get(status, error.name.lower().replace(" ", "_"))
    response = problems.problem(status, code, error.description or error.name)
    if isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return response
