"""Delivery to a receiver that answers at once, from the first order placed to the last event received."""

import json
import time
from contextlib import suppress

from gevent.pool import Pool
from gevent.server import StreamServer
from standardwebhooks.webhooks import Webhook

from benchmarks import load
from tests.support.waiting import eventually

THANKS = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


class Receiver(StreamServer):
    """Only keeps what arrives; it is parsed and checked once the clock has stopped."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), spawn=Pool())
        self.requests, self.latest = [], None

    def handle(self, connected, _address):
        connection = load.Connection(connected)
        with suppress(EOFError, ConnectionError):
            while True:
                self.requests.append(connection.read())
                self.latest = time.perf_counter()
                connected.sendall(THANKS)


def run(lab):
    with Receiver() as receiver, lab.shop() as shop:
        receiver.start()
        secret = shop.command("webhook", "add", f"http://127.0.0.1:{receiver.server_port}/events")
        shop.api.place()
        eventually(lambda: receiver.requests)  # the instance now knows of the endpoint
        receiver.requests.clear()
        new_orders = shop.new_orders(lab.count(10_000), lab.random)
        began = time.perf_counter()
        shop.place(new_orders)
        eventually(lambda: len(receiver.requests) >= len(new_orders), within=120, every=0.1)
    numbers = [_verified(secret, *request)["data"]["number"] for request in receiver.requests]
    assert sorted(numbers) == sorted(order["number"] for order in new_orders), "not each event came once"
    lab.record("delivered", len(numbers) / (receiver.latest - began), "events/s", at_least=1_000)


def _verified(secret, head, body):
    headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n")[1:])
    Webhook(secret).verify(body, headers)
    return json.loads(body)
