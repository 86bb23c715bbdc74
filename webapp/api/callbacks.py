from flask import Blueprint, Response, request

from webapp.actions.money import hear_callback
from webapp.api import reading
from webapp.orders.model import Refusal
from webapp.web import services

blueprint = Blueprint("callbacks", __name__)


@blueprint.post("/callbacks/<name>")
def callback(name: str) -> Response:
    account = services().accounts.get(name.lower())
    if account is None:
        raise Refusal("not_found", "There is no such provider account.")
    headers = {header.lower(): value for header, value in request.headers}
    reply = hear_callback(services(), account, headers, reading.body())
    return Response(reply.body, reply.status, content_type=reply.content_type)
