"""Two people act on one order. What each is told is held against the order and the provider's books."""

import re
import time
from dataclasses import dataclass

import gevent
from gevent.event import Event

from tests.console.desks import Desk
from tests.support.api import moment

STALE = "Nothing was done, because the order has changed"
TYPED = {"minutes": "15", "reference": "bank"}
AMOUNTS = {"mark_paid": "1.00", "move": "0.10"}
WITHOUT_A_DIALOG = ("requery", "cancel")  # the shop cancels, through the API


@dataclass
class Press:
    who: str
    action: str
    ok: bool
    said: str
    began: float
    ended: float

    @property
    def did(self):
        return self.ok and "Nothing has changed" not in self.said


def hidden_fields(page):
    return re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)


class Person:
    def __init__(self, shop, name):
        self.shop, self.name, self.desk = shop, name, Desk(shop, name, "lead")

    def open(self, action, number, other_order):
        self.action, self.number = action, number
        self.path = f"/order-actions/{action}?order={number}"
        self.typed = {"reason": f"{self.name}'s reason", "number": other_order, **TYPED}
        self.typed |= {"amount": AMOUNTS[action]} if action in AMOUNTS else {}
        preview = f"&number={other_order}&amount={AMOUNTS['move']}" if action == "move" else ""
        self.hidden = [] if action in WITHOUT_A_DIALOG else hidden_fields(self.desk.read(self.path + preview))

    def press(self):
        """As the page's script does, it takes up what a refusal brings."""
        began = time.time()
        if self.action == "cancel":
            said = f"Order {self.number}: {self.shop.act(self.number, 'cancel')['status'].title()}."
            return Press("API key", "cancel", True, said, began, time.time())
        form = [*self.hidden, *self.typed.items()]
        answer = self.desk.client.post(self.shop.url + self.path, form).json()
        fresh = hidden_fields(answer.get("html", "")) or list(answer.get("fields", {}).items())
        self.hidden = fresh or self.hidden
        return Press(self.name, self.action, answer["ok"], answer["message"], began, time.time())

    def insist(self):
        first = self.press()
        return [first, self.press()] if STALE in first.said else [first]


def one_after_the_other(ada, bo):
    return [ada.press(), *bo.insist()]


def while_the_provider_is_slow(ada, bo, path, someone_waits):
    """The provider holds Ada's call to `path` until Bo has his answer, or waits for it too."""
    gateway, called, go_on = ada.shop.gateway, Event(), Event()

    def hold(called_path, reference):
        if called_path == path and reference.startswith(ada.number):
            called.set()
            go_on.wait()

    gateway.before = hold
    return _while_held(ada, bo, called, go_on, someone_waits)


def while_the_shop_is_slow(ada, bo, asked, someone_waits):
    """The shop has decided about Ada's close, and holds its answer likewise."""
    called, answer = Event(), asked.receiver.answer

    def notice(request):
        called.set()
        return answer(request)

    asked.receiver.answer = notice
    asked.may_reply.clear()
    presses = _while_held(ada, bo, called, asked.may_reply, someone_waits)
    asked.receiver.answer = answer
    return presses


def _while_held(ada, bo, called, go_on, someone_waits):
    someone_waits.clear()
    first = gevent.spawn(ada.press)
    assert called.wait(60) and someone_waits.wait(60)
    someone_waits.clear()
    second = gevent.spawn(bo.insist)
    assert gevent.wait([second, someone_waits], 60, count=1)
    go_on.set()
    return [first.get(), *second.get()]


class Verdict:
    """Each method gives what is untrue."""

    def __init__(self, shop, before, other_order, presses):
        self.before, self.presses, number = before, presses, before["number"]
        self.order = shop.act(number, "requery")  # so that the provider has been heard to the end
        self.events = shop.events(number)
        self.moved = shop.order(other_order)["received"] if "move" in {p.action for p in presses} else 0
        self.at_provider = [it for it in shop.gateway.payments.values() if it.reference.startswith(number)]

    def untruths(self):
        checks = (self.statuses, self.refusals, self.stale_dialog, self.closes, self.effects, self.money)
        return [untruth for check in (*checks, self.acknowledged) for untruth in check()]

    def done(self, *actions):
        return [press for press in self.presses if press.action in actions and press.did]

    def during(self, press):
        return [it for it in self.events if press.began <= moment(it["timestamp"]).timestamp() <= press.ended]

    def statuses(self):
        for press in self.presses:
            earlier = [it for it in self.events if moment(it["timestamp"]).timestamp() < press.began]
            had = {event["data"]["status"] for event in [earlier[-1], *self.during(press)]}
            named = re.findall(rf"(?:{self.order['number']}:|is now:) (\w+)\.", press.said)
            named += re.findall(r"Order \S+ is (closed|confirmed)", press.said)
            if not {status.lower() for status in named} <= had:
                yield f"{press.who} was told a status that it did not have"
            if "has been paid" in press.said and not any(it["type"] == "order.paid" for it in self.events):
                yield f"{press.who} was told that an unpaid order is paid"

    def refusals(self):
        for press in (press for press in self.presses if not press.ok):
            meanwhile = {it["actor"] for it in self.during(press) if it["type"] != "order.requeried"}
            if STALE in press.said and f"user:{press.who}" in meanwhile:
                yield f"{press.who} was told that nothing was done"
            winners = [it for it in self.presses[1:] if it.did and it.action != "requery"]
            lost = press is self.presses[0] and any(it.ended < press.ended for it in winners)
            if lost and winners[0].who not in press.said:
                yield f"{press.who} was not told who got in the way"

    def stale_dialog(self):
        first, second = self.presses[:2]
        if first.action == "requery" or second.action in WITHOUT_A_DIALOG or not first.ok:
            return
        if first.action == "confirm" and first.ended > second.began:
            return  # until the provider has answered, nothing is decided
        if first.did and not (STALE in second.said and first.who in second.said):
            yield f"{second.who}'s old dialog was not refused in {first.who}'s name"

    def closes(self):
        closed, closers = (
            self.order["status"] == "closed",
            self.done("close", "force_close", "cancel", "keep"),
        )
        told = [
            press for press in closers if re.search("is closed|: Closed|will close|closes once", press.said)
        ]
        if told and not (closed or self.done("reopen")):
            yield f"{told[0].who} was told that it closes, and it has not"
        paid = [press for press in self.presses if re.search(r": Paid\.|has been paid", press.said)]
        warned = paid and all("If it has cancelled, the order closes" in press.said for press in paid)
        if closed and self.before["status"] != "closed" and not (told or warned):
            yield "it closed, and nobody was told so"
        asked = closed and not self.done("force_close", "cancel") and self.before["status"] != "closed"
        if asked and any(it.state == "open" for it in self.at_provider):
            yield "it is closed, but the provider would still take the money"

    def effects(self):
        gained = (moment(self.order["deadline"]) - moment(self.before["deadline"])).total_seconds()
        if not self.done("reopen") and gained != 900 * len(self.done("extend")):
            yield f"the deadline moved by {gained} s"
        held = "on_hold" in self.before["stuck"]
        for press in sorted(self.done("hold", "release"), key=lambda press: press.began):
            if press.action == "release" and not held:
                yield f"{press.who} was told of a release, with no hold"
            held = press.action == "hold"
        if ("on_hold" in self.order["stuck"]) != (held and self.order["status"] != "closed"):
            yield "the hold is not as people were told"
        for press in self.done("hold"):
            if not any(f"{press.who}'s reason" in it["data"].values() for it in self.events):
                yield f"{press.who}'s reason is lost"
        confirmed = any(event["type"] == "order.confirmed" for event in self.events)
        if confirmed != bool(self.done("confirm", "force_confirm", "confirm_unpaid")):
            yield "whether it is confirmed is not as people were told"

    def against_the_shop(self, asked):
        """Money that a person records on an order which the shop has cancelled must not go unnoticed."""
        ended = self.order["status"] == "closed" or self.order["stuck"]
        if self.order["number"] in asked.cancelled and not ended:
            yield f"the shop has cancelled it, and it is {self.order['status']} with no case"
        forced = self.done("force_close", "cancel")
        if self.order["number"] in asked.answers and self.order["status"] == "closed" and not forced:
            yield "it was closed against the shop's answer"

    def acknowledged(self):
        was_open, is_open = ("money_went_back" in it["stuck"] for it in (self.before, self.order))
        if len(self.done("acknowledge")) != (was_open and not is_open):
            yield "the dispute's case is not as people were told"

    def refund_in_doubt(self):
        if [it.refunded for it in self.at_provider] != [100]:
            yield "the provider was not left with one refund"
        if self.order["refunded"] != 100 * len(self.done("refund_arrived")):
            yield f"{self.order['refunded']} counts as refunded"

    def money(self):
        if "refund_failed" in self.before["stuck"]:
            yield from self.refund_in_doubt()
            return
        taken = sum(it.amount for it in self.at_provider if it.state == "paid")
        paid_back = sum(it.refunded for it in self.at_provider)
        if self.moved != 10 * len(self.done("move")):
            yield f"{self.moved} was moved"
        if bool(paid_back) != bool(self.done("refund")):
            yield f"the provider paid back {paid_back}"
        if (self.order["refunded"] > paid_back) != bool(self.done("returned")):
            yield "money counts as returned another way, or does not"
        for press in self.done("refund")[:1]:
            if (
                f"Gone back: ${paid_back / 100:.2f}." not in press.said
                and len(self.done("returned", "refund")) < 2
            ):
                yield f"{press.who} was not told that {paid_back} went back"
        if self.before["metadata"] and self.before["metadata"].get("reported"):
            return  # the provider's books do not say how much came
        if self.order["received"] != taken + 100 * len(self.done("mark_paid")) - self.moved:
            yield f"{self.order['received']} counts as received, and the provider took {taken}"
