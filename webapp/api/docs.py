"""/openapi.json, and the page that shows it. Neither needs a key or the internet."""

from collections.abc import Sequence
from functools import cache

from flask import Blueprint, Response, render_template
from pydantic_core import to_json

from webapp.api import openapi
from webapp.api.routing import Route

# Swagger UI's style sheet carries its icons as data URLs.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def blueprint_for(routes: Sequence[Route]) -> Blueprint:
    blueprint = Blueprint("docs", __name__)
    document = cache(lambda: to_json(openapi.describe(routes)))

    @blueprint.get("/openapi.json")
    def description() -> Response:
        return Response(document(), content_type="application/json")

    @blueprint.get("/docs")
    def page() -> Response:
        return Response(render_template("api_docs.html"), headers={"Content-Security-Policy": POLICY})

    return blueprint
