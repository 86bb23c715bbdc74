"""A shop with books of its own, which answers the question before each close."""

import json

import pytest
from gevent.event import Event

from tests.support.shops import TESTER
from webapp.webhooks import endpoints


class AskedShop:
    """`answers` has what it says of an order: a dict, or a Receiver's reply. Else it cancels."""

    def __init__(self, receiver, orderwatch):
        self.receiver = receiver
        self.answers, self.cancelled, self.questions = {}, set(), []
        self.may_reply = Event()
        self.may_reply.set()
        endpoint = orderwatch.database.write(
            lambda tx: endpoints.add(tx, TESTER, receiver.url, ["closing.paused"], ask=True)
        )
        receiver.secret, receiver.id, receiver.answer = endpoint.secret, endpoint.id, self._answer

    def asked_about(self, number):
        return [each for each in self.questions if each["data"]["number"] == number]

    def _answer(self, request):
        if request.json["type"] != "order.close_proposed":
            return 204
        self.questions.append(request.json)
        number = request.json["data"]["number"]
        answer = self.answers.get(number)
        if answer is None:
            self.cancelled.add(number)
            answer = {"state": "closed"}
        self.may_reply.wait()
        return (200, {}, [json.dumps(answer).encode()]) if isinstance(answer, dict) else answer


@pytest.fixture
def asked(shop, receiver):
    return AskedShop(receiver, shop)
