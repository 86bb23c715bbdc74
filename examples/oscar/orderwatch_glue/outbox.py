"""Calls are stored with the change that they report, so a checkout goes on while Orderwatch is down."""

import logging

import requests
from django.conf import settings
from django.db import transaction
from oscar.apps.order.abstract_models import AbstractOrder as Order

log = logging.getLogger(__name__)
REFUSED = {400, 404, 409, 413, 422}  # the same call would get the same answer


def tell(order: Order, path: str, **body: object) -> None:
    if settings.ORDERWATCH_KEY:
        order.orderwatch_calls.create(path=path, body=body)
        transaction.on_commit(lambda: send(order, seconds=2), robust=True)


def send(order: Order, seconds: float) -> None:
    """Oldest first. Sending a call twice is harmless."""
    headers = {"Authorization": f"Bearer {settings.ORDERWATCH_KEY}"}
    for call in order.orderwatch_calls.order_by("pk"):
        try:
            url = settings.ORDERWATCH_API + call.path
            reply = requests.post(url, json=call.body, headers=headers, timeout=seconds)
            if reply.status_code in REFUSED:
                message = f"Orderwatch refused {call.path}: {reply.json()['detail']}"
                log.error("%s", message)
                order.notes.create(note_type="System", message=message)
            else:
                reply.raise_for_status()
        except requests.RequestException as error:
            log.warning("%s is kept for later: %s", call.path, error)
            return
        call.delete()
