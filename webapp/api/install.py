"""Puts everything that programs call into the application."""

from flask import Blueprint, Flask, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from webapp.actions.intake import Intake
from webapp.actions.services import Services
from webapp.api import (
    callbacks,
    cases,
    docs,
    events,
    health,
    intake,
    metrics,
    orders,
    problems,
    standing,
    stock,
)
from webapp.api.callers import Callers
from webapp.api.routing import AnyText
from webapp.orders.model import Refusal
from webapp.store.database import DatabaseUnavailable

ENDPOINTS = [*intake.routes, *orders.routes, *cases.routes, *stock.routes, *standing.routes, *events.routes]


def install_api(app: Flask, services: Services) -> None:
    app.extensions |= {"callers": Callers(services), "intake": Intake(services)}
    app.url_map.converters["text"] = AnyText
    api = Blueprint("api", __name__)
    for endpoint in ENDPOINTS:
        api.add_url_rule(endpoint.rule, endpoint.view.__name__, endpoint, methods=[endpoint.method])
    outside = (callbacks.blueprint, docs.blueprint_for(ENDPOINTS), health.blueprint, metrics.blueprint)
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
