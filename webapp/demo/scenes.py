"""The scenes about single orders. Each says that a thing has happened only once the records show it."""

from functools import partial

from flask_babel import lazy_gettext

from webapp.actions.money import MoneyActions
from webapp.actions.orders import only
from webapp.clock import MILLISECOND, MINUTE, SECOND
from webapp.demo.catalog import LANTERN, PRODUCTS, VASE, Basket
from webapp.demo.shop import FLAKY_PROVIDER, PROVIDER
from webapp.demo.stage import Interrupted, Stage
from webapp.orders.model import OPEN, FullOrder, Status
from webapp.orders.reasons import Reason
from webapp.payments import refunds
from webapp.refusals import Refusal

ALICE, BOB, CAROL = "Alice Example", "Bob Sample", "Carol Demo"


def last_unit(stage: Stage) -> None:
    stage.world.shop.make_available(LANTERN.sku, 1)
    stage.product = LANTERN
    stage.say(lazy_gettext("The shop has one hand-painted lantern left."))
    number = stage.order(Basket(ALICE, LANTERN), 9)
    stage.say(lazy_gettext("Alice orders it. It is held for her, and she has 9 seconds to pay."), "info")
    try:
        stage.order(Basket(BOB, LANTERN), 9)
    except Refusal:
        stage.say(lazy_gettext("Bob tries to buy it too, and is refused: it cannot be sold twice."), "warn")
    else:
        raise Interrupted(lazy_gettext("Someone changed the stock, so the script stopped."))
    stage.say(lazy_gettext("Alice walks away without paying. Watch the countdown."), seconds=0)
    stage.wait_for_orders(_is_closed, number)
    order = stage.look_up(number)
    delay = ((order.closed_at or 0) - order.deadline) // MILLISECOND
    stage.say(
        lazy_gettext("The deadline passes. Her unpaid order is closed %(ms)s milliseconds later.", ms=delay),
        "good",
        seconds=1,
    )
    stage.end(lazy_gettext("The lantern is back on sale, and nobody had to lift a finger."))


def lost_callback(stage: Stage) -> None:
    stage.provider = PROVIDER
    number = stage.order(Basket(BOB, PRODUCTS["LAMP"]), 11)
    stage.say(lazy_gettext("Bob orders a lamp, and has 11 seconds to pay."), "info")
    stage.world.shop.pay(number, callback=False)
    stage.say(lazy_gettext("He pays. But the payment provider's message to the shop gets lost."), "warn")
    stage.say(lazy_gettext("The order still looks unpaid. A plain timer would cancel it."), seconds=0)
    stage.wait_for_orders(_is_paid, number)
    stage.say(
        lazy_gettext("At the deadline Orderwatch asks the provider first, and finds the money."), "good", 1
    )
    stage.end(lazy_gettext("The order is paid, not cancelled. Bob never knows that anything went wrong."))


def extension(stage: Stage) -> None:
    number = stage.order(Basket(CAROL, PRODUCTS["TOTE"]), 9)
    old_deadline = stage.look_up(number).deadline
    stage.say(
        lazy_gettext("Carol has 9 seconds to pay, and cannot find her card. She calls support."), "info"
    )
    only(stage.colleague_on(number).extend(MINUTE, reason="The buyer called"))
    stage.say(lazy_gettext("Sam, in support, presses Extend and gives her another minute."), "info", 0)
    stage.wait_until(old_deadline + SECOND)
    stage.wait_for_orders(lambda order: order.status == Status.PENDING, number)
    stage.say(lazy_gettext("The old deadline has passed, and the order is still open."), "good")
    stage.world.shop.pay(number)
    stage.wait_for_orders(_is_paid, number)
    stage.say(lazy_gettext("Carol finds her card and pays."), "good", 1)
    stage.end(lazy_gettext("The sale is saved. The order's history shows who extended it, and why."))


def provider_outage(stage: Stage) -> None:
    gateway, stage.provider = stage.world.gateways[FLAKY_PROVIDER], FLAKY_PROVIDER
    buyers = (ALICE, BOB, CAROL, "Dev Example")
    numbers = [stage.order(Basket(buyer, PRODUCTS["MUG"]), 6, FLAKY_PROVIDER) for buyer in buyers]
    stage.say(lazy_gettext("Four buyers are on a payment provider's page, with 6 seconds left."), "info", 2)
    for number in numbers[::2]:
        stage.world.shop.pay(number, FLAKY_PROVIDER, callback=False)
    gateway.fault = "down"
    try:
        stage.say(lazy_gettext("Two of them pay. The provider goes down before it can say so."), "bad", 0)
        stage.wait_for_orders(lambda order: Reason.PROVIDER_UNREACHABLE in order.stuck, *numbers)
        stage.say(
            lazy_gettext("Time is up. Orderwatch does not guess: all four stay open, and say why."),
            "warn",
            4,
        )
    finally:
        gateway.fault = None
    stage.say(lazy_gettext("The provider comes back, and Orderwatch asks again."), "info", 0)
    stage.wait_for_orders(lambda order: order.status not in OPEN and not order.stuck, *numbers)
    paid = sum(_is_paid(stage.look_up(number)) for number in numbers)
    stage.end(
        lazy_gettext(
            "%(paid)s orders turned out paid and %(closed)s were closed, with no work for support.",
            paid=paid,
            closed=len(numbers) - paid,
        )
    )


def late_money(stage: Stage) -> None:
    shop, stage.product = stage.world.shop, VASE
    shop.make_available(VASE.sku, 2)
    late = [stage.order(Basket(buyer, VASE), 4) for buyer in (ALICE, BOB)]
    stage.say(lazy_gettext("Alice and Bob order the last two vases. No money comes in time."), "info", 0)
    stage.wait_for_orders(_is_closed, *late)
    shop.pay(stage.order(Basket(CAROL, VASE), 60))
    stage.say(lazy_gettext("Both orders close, and Carol buys one of the vases."))
    for number in late:
        stage.world.gateways[PROVIDER].set_state(number, "paid")
        shop.send_callback(number)
    stage.wait_for_orders(lambda order: Reason.PAID_AFTER_CLOSE in order.stuck, *late)
    stage.say(
        lazy_gettext(
            "Now Alice's and Bob's slow bank transfers arrive. Each becomes a case for Sam, in support."
        ),
        "bad",
        4,
    )
    for name, number in zip(("Alice", "Bob"), late, strict=True):
        _reopen_or_refund(stage, name, number)
    stage.wait_for_orders(lambda order: not order.stuck and (_is_paid(order) or order.refunded), *late)
    stage.end(lazy_gettext("Each buyer has either the goods or the money back."))


def _reopen_or_refund(stage: Stage, name: str, number: str) -> None:
    stage.check_the_way()
    if isinstance(stage.colleague_on(number).reopen()[number], Refusal):
        sam = stage.colleague_on(number)
        MoneyActions(sam.services, sam.actor, [(number, None)]).decide(
            partial(refunds.request, reason="Sold out")
        )
        stage.say(lazy_gettext("None is left for %(name)s, so Sam presses Refund.", name=name), "good", 1)
    else:
        stage.say(lazy_gettext("A vase is left, so Sam reopens the order for %(name)s.", name=name), "good")


def _is_closed(order: FullOrder) -> bool:
    return order.status == Status.CLOSED


def _is_paid(order: FullOrder) -> bool:
    return order.status in (Status.PAID, Status.CONFIRMED)
