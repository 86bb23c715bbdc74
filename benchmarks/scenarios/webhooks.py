"""Delivery to a receiver that answers at once, from the first order placed to the last event received."""

import time

from benchmarks.receiver import Receiver
from tests.support.waiting import eventually


def run(lab):
    with Receiver() as receiver, lab.shop() as shop:
        receiver.connect(shop)
        shop.api.place()
        eventually(lambda: receiver.requests)  # the instance now knows of the endpoint
        receiver.requests.clear()
        new_orders = shop.new_orders(lab.count(10_000), lab.random)
        began = time.perf_counter()
        shop.place(new_orders)
        eventually(lambda: len(receiver.requests) >= len(new_orders), within=120, every=0.1)
    numbers = [event["data"]["number"] for event in receiver.verified()]
    assert sorted(numbers) == sorted(order["number"] for order in new_orders), "not each event came once"
    lab.record("delivered", len(numbers) / (receiver.latest - began), "events/s", at_least=1_000)
