"""What the API and the console share as parts of one Flask application."""

from urllib.parse import quote

from flask import current_app
from werkzeug.routing import BaseConverter, ValidationError

from webapp.limits import is_printable
from webapp.runtime.services import Services

MOST_BODY_BYTES = 16 * 1024 * 1024


class NameConverter(BaseConverter):
    """An order number or a SKU, which may hold slashes anywhere."""

    regex = ".+?"
    part_isolating = False
    weight = 200

    def to_python(self, value: str) -> str:
        if not is_printable(value):
            raise ValidationError
        return value

    def to_url(self, value: str) -> str:
        return quote(value, safe="")


def services() -> Services:
    found: Services = current_app.extensions["orderwatch"]
    return found
