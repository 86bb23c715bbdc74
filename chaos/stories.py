"""Which story each order gets, and its checkout."""

import time
from collections.abc import Callable
from typing import NamedTuple

from chaos.checker import Sale
from chaos.payers import Payer
from chaos.people import Buyer
from chaos.shop import rfc3339


class Story(NamedTuple):
    percent: int
    has_attempt: bool
    play: Callable[[Payer], None] | None = None
    stays_open: bool = False


STORIES = [
    Story(33, False),
    Story(1, False, stays_open=True),
    Story(12, True),
    Story(6, True, Buyer.pays),
    Story(1, True, Buyer.pays_and_the_callback_comes_twice),
    Story(8, True, Buyer.pays_and_the_callback_is_lost),
    Story(4, True, Buyer.pays_at_the_last_moment),
    Story(2, True, Buyer.is_still_paying_at_the_deadline),
    Story(1, False, Buyer.asks_for_more_time),
    Story(1, True, Buyer.asks_for_more_time),
    Story(1, True, Buyer.pays_while_staff_close_it),
    Story(1, True, Buyer.pays_too_little),
    Story(1, True, Buyer.pays_after_the_close),
    Story(2, True, Payer.pays_and_the_shop_reports_it_too),
    Story(3, False, Payer.pays_and_the_shop_reports_it_too),
    Story(1, True, Payer.pays_by_card_and_by_transfer),
    Story(2, False, Payer.pays_by_card_and_by_transfer),
    Story(2, True, Payer.pays_part_by_card_and_the_rest_in_cash),
    Story(1, True, Payer.returns_some_of_the_goods),
    Story(2, False, Buyer.pays_the_shop),
    Story(1, True, Buyer.pays_the_shop),
    Story(3, False, Buyer.pays_the_shop_at_the_last_moment),
    Story(1, True, Buyer.pays_the_shop_at_the_last_moment),
    Story(1, False, Buyer.pays_the_shop_while_staff_close_it),
    Story(1, False, Buyer.gets_more_time_from_the_shop),
    Story(1, True, Buyer.gets_more_time_from_the_shop),
    Story(1, False, Buyer.cancels_at_the_shop),
    Story(1, True, Buyer.cancels_at_the_shop),
    Story(3, False, Buyer.pays_the_shop_and_cancels),
    Story(1, True, Buyer.pays_while_the_shop_cancels),
    Story(1, True, Buyer.pays_while_the_shop_answers),
]


def draw(dice, number, skus):
    """A sale, its story, and a number between 0 and 1 that varies the story."""
    [story] = dice.choices(STORIES, [each.percent for each in STORIES])
    deadline = round(time.time() + dice.uniform(3, 20) + 86_400 * story.stays_open, 3)
    amount, quantity = dice.randint(100, 50_000), dice.randint(1, 3)
    return Sale(number, amount, dice.choice(skus), quantity, deadline, story.stays_open), story, dice.random()


def place(rig, shop, drawn):
    """One order goes by itself, and several as a batch. Returns once all are acknowledged."""
    bodies = [_open(rig, shop, sale, story) for sale, story, _ in drawn]
    if len(bodies) == 1:
        statuses = {rig.call("POST", "/orders", bodies[0], "shop").status}
    else:
        results = rig.call("POST", "/orders/batch", {"orders": bodies}, "shop").json()["results"]
        statuses = {result["status_code"] for result in results}
    assert statuses <= {200, 201}, statuses


def _open(rig, shop, sale, story):
    shop.check_out(sale)
    body = {"number": sale.number, "amount": sale.amount, "currency": "USD", "confirm_after_seconds": 5}
    body |= {"deadline": rfc3339(sale.deadline), "items": [{"sku": sale.sku, "quantity": sale.quantity}]}
    if story.has_attempt:
        rig.gateway.open(sale.number, sale.amount, "USD")
        body["payment"] = {"provider": "gw"}
    return body
