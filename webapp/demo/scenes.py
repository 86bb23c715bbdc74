"""The scenes about single orders. Each says that a thing has happened only once the records show it.

An order has half an hour until its scene is set, and only then is its deadline brought forward. So no
step races a timer, however slow the machine.
"""

from collections.abc import Sequence
from functools import partial

from flask_babel import lazy_gettext

from webapp.actions.money import MoneyActions
from webapp.clock import MINUTE, rfc3339
from webapp.demo.catalog import LANTERN, PRODUCTS, VASE, Basket
from webapp.demo.shop import FLAKY_PROVIDER, PROVIDER
from webapp.demo.shop_table import PAID
from webapp.demo.staff import SCRIPTED
from webapp.demo.stage import Interrupted, Stage, worth
from webapp.orders.model import OPEN, FullOrder, Status
from webapp.orders.reasons import Reason
from webapp.payments import refunds
from webapp.refusals import Refusal
from webapp.statements import loading

ALICE, BOB, CAROL, DEV = "Alice Example", "Bob Sample", "Carol Demo", "Dev Example"


def last_unit(stage: Stage) -> None:
    stage.world.shop.make_available(LANTERN.sku, 1)
    stage.product, basket = LANTERN, Basket(ALICE, LANTERN)
    stage.say(lazy_gettext("The shop has one hand-painted lantern left."))
    number = stage.order(basket)
    stage.say(lazy_gettext("Alice orders it. It is held for her, and she has half an hour to pay."), "info")
    try:
        stage.order(Basket(BOB, LANTERN))
    except Refusal:
        stage.say(lazy_gettext("Bob tries to buy it too, and is refused: it cannot be sold twice."), "warn")
    else:
        raise Interrupted(lazy_gettext("Someone changed the stock, so the script stopped."))
    stage.skip_ahead(lazy_gettext("Alice walks away. We skip to her last few seconds."), number)
    stage.wait_for_orders(_is_closed, number)
    stage.say(
        lazy_gettext("Neither the provider nor the shop has her money, so the order closes."), "good", 1
    )
    stage.end(
        lazy_gettext("%(money)s of stock is back on sale, with no work for anyone.", money=worth(basket))
    )


def lost_callback(stage: Stage) -> None:
    stage.provider, basket = PROVIDER, Basket(BOB, PRODUCTS["LAMP"], 2)
    number = stage.order(basket)
    stage.say(lazy_gettext("Bob orders two lamps, and goes to the payment provider's page."), "info")
    stage.world.shop.pay(number, callback=False)
    stage.say(lazy_gettext("He pays. But the provider's message about it gets lost."), "warn")
    stage.skip_ahead(
        lazy_gettext("We skip to his deadline. A plain timer would now cancel a paid order."), number
    )
    _wait_until_paid(stage, number)
    stage.say(
        lazy_gettext("Orderwatch asks the provider first, finds the money and tells the shop."), "good", 1
    )
    stage.end(
        lazy_gettext("%(money)s rescued. Bob never knows that anything went wrong.", money=worth(basket))
    )


def last_word(stage: Stage) -> None:
    shop, stage.shows_shop = stage.world.shop, True
    baskets = [Basket(name, PRODUCTS["TEAPOT"], n) for name, n in ((ALICE, 2), (BOB, 1), (CAROL, 1))]
    alice, bob, carol = numbers = [stage.order(basket, None) for basket in baskets]
    stage.say(lazy_gettext("Three buyers order teapots. None of them pays online."), "info")
    shop.table.take_cash(alice)
    stage.say(lazy_gettext("Alice pays at the shop's counter. Nobody tells Orderwatch."), "warn")
    promised = stage.now() + 10 * MINUTE
    shop.table.promise(bob, rfc3339(promised))
    stage.say(lazy_gettext("Bob phones, and the shop promises to wait for him. Carol does nothing."), "warn")
    stage.skip_ahead(lazy_gettext("We skip to the deadline. Orderwatch asks the shop about each."), *numbers)
    stage.wait_for_orders(_is_paid, alice)
    stage.wait_for_orders(lambda order: order.deadline == promised, bob)
    stage.wait_for_orders(_is_closed, carol)
    stage.say(lazy_gettext("The shop answers: paid, still open, cancelled. Orderwatch obeys."), "good", 5)
    shop.open_pay_page(bob, baskets[1])
    shop.pay(bob)
    _wait_until_paid(stage, bob)
    stage.say(lazy_gettext("Bob pays, in the time that he was promised."), "good", 1)
    stage.end(
        lazy_gettext(
            "%(rescued)s rescued, %(kept)s kept by waiting, and %(freed)s of stock back on sale.",
            rescued=worth(baskets[0]),
            kept=worth(baskets[1]),
            freed=worth(baskets[2]),
        )
    )


def provider_outage(stage: Stage) -> None:
    gateway, stage.provider = stage.world.gateways[FLAKY_PROVIDER], FLAKY_PROVIDER
    baskets = [Basket(buyer, PRODUCTS["MUG"], n) for buyer, n in ((ALICE, 4), (BOB, 1), (CAROL, 2), (DEV, 2))]
    numbers = [stage.order(basket, FLAKY_PROVIDER) for basket in baskets]
    stage.say(lazy_gettext("Four buyers are on a payment provider's page."), "info")
    for number in numbers[::2]:
        stage.world.shop.pay(number, FLAKY_PROVIDER, callback=False)
    gateway.fault = "down"
    try:
        stage.say(lazy_gettext("Two of them pay. The provider goes down before it can say so."), "bad")
        stage.skip_ahead(lazy_gettext("We skip to the deadline."), *numbers, seconds=3)
        stage.wait_for_orders(lambda order: Reason.PROVIDER_UNREACHABLE in order.stuck, *numbers)
        stage.say(lazy_gettext("Orderwatch does not guess: all four stay open, and say why."), "warn", 4)
    finally:
        gateway.fault = None
    stage.say(lazy_gettext("The provider comes back, and Orderwatch asks again."), "info", 0)
    stage.wait_for_orders(lambda order: order.status not in OPEN and not order.stuck, *numbers)
    _wait_until_paid(stage, *numbers[::2])
    stage.wait_for_orders(_is_closed, *numbers[1::2])
    stage.end(
        lazy_gettext(
            "%(rescued)s rescued and %(freed)s of stock back on sale, with no work for support.",
            rescued=worth(*baskets[::2]),
            freed=worth(*baskets[1::2]),
        )
    )


def statement(stage: Stage) -> None:
    shop, stage.product, stage.provider = stage.world.shop, VASE, PROVIDER
    shop.make_available(VASE.sku, 2)
    baskets = [Basket(buyer, VASE) for buyer in (ALICE, BOB)]
    late = [stage.order(basket) for basket in baskets]
    stage.skip_ahead(lazy_gettext("Alice and Bob order the last two vases. We skip to the deadline."), *late)
    stage.wait_for_orders(_is_closed, *late)
    shop.pay(carol := stage.order(Basket(CAROL, VASE)))
    _wait_until_paid(stage, carol)
    stage.say(lazy_gettext("No money has come, so both close. Carol buys one of the vases."))
    for number in late:
        shop.pay_late(number)
    stage.say(lazy_gettext("Their slow bank transfers reach the provider, which tells nobody."), "bad", 4)
    _upload_todays_statement(stage)
    stage.say(lazy_gettext("Sam, in support, uploads the provider's statement of the day."), "info")
    stage.wait_for_orders(lambda order: Reason.PAID_AFTER_CLOSE in order.stuck, *late)
    stage.say(
        lazy_gettext("It lists both payments. The provider confirms them, and two cases open."), "warn", 4
    )
    _reopen_and_refund(stage, late)
    stage.end(
        lazy_gettext(
            "The statement found %(money)s of lost money. Each buyer has a vase or a refund.",
            money=worth(*baskets),
        )
    )


def _upload_todays_statement(stage: Stage) -> None:
    gateway = stage.world.gateways[PROVIDER]
    paid_at = gateway.payments[stage.numbers[0]].paid_at
    assert paid_at
    day = paid_at.date()  # yesterday, if midnight has just passed
    file = gateway.statement(day)
    stage.statement_id = loading.upload(stage.world.services, SCRIPTED, PROVIDER, day, [file])[0].id


def _reopen_and_refund(stage: Stage, late: Sequence[str]) -> None:
    for name, number in zip(("Alice", "Bob"), late, strict=True):
        stage.check_the_way()
        sam = stage.colleague_on(number)
        if isinstance(sam.reopen()[number], Refusal):
            refund = partial(refunds.request, reason="Sold out")
            MoneyActions(sam.services, sam.actor, [(number, None)]).decide(refund)
            stage.say(lazy_gettext("None is left for %(name)s, so Sam presses Refund.", name=name), "good", 1)
            stage.wait_for_orders(lambda order: order.refunded and not order.stuck, number)
        else:
            _wait_until_paid(stage, number)
            stage.say(
                lazy_gettext("A vase is left, so Sam reopens the order for %(name)s.", name=name), "good"
            )


def _wait_until_paid(stage: Stage, *numbers: str) -> None:
    """In the shop's table too."""
    rows = partial(map, stage.world.shop.table.get, numbers)
    stage.wait_for_orders(_is_paid, *numbers)
    stage.wait_for(lambda: all(row and row.status == PAID for row in rows()))


def _is_closed(order: FullOrder) -> bool:
    return order.status == Status.CLOSED


def _is_paid(order: FullOrder) -> bool:
    return order.status in (Status.PAID, Status.CONFIRMED)
