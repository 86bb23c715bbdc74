from flask import Blueprint, Response, current_app, request

from webapp.actions.callbacks import Callbacks
from webapp.api import reading
from webapp.refusals import Refusal

blueprint = Blueprint("callbacks", __name__)


@blueprint.post("/callbacks/<name>")
def callback(name: str) -> Response:
    callbacks: Callbacks | None = current_app.extensions["callbacks"].get(name.lower())
    if callbacks is None:
        raise Refusal("not_found", "There is no such provider account.")
    headers = {header.lower(): value for header, value in request.headers}
    reply = callbacks.hear(headers, reading.body())
    return Response(reply.body, reply.status, content_type=reply.content_type)
