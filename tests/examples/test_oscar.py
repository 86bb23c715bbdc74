"""Each story's end is judged by what its people did, in Oscar's tables and in Orderwatch's API alike."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import gevent
import pytest

from tests.examples.oscar_rig import PRINT, Oscar, Pair, install, manage, shop_environment
from tests.support.api import moment
from tests.support.browser import signed_in_client
from tests.support.processes import run
from tests.support.running import add_agent
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(600)

TEAPOT_CENTS = 1999
OUTAGE_SECONDS = 30
IN_OSCAR = {"pending": "Pending", "paid": "Paid", "closed": "Cancelled"}


@dataclass
class Story:
    number: str
    quantity: int
    ends: str


class Trade:
    """A day's orders. Each has its own quantity, so that two mistakes in stock do not easily cancel out."""

    def __init__(self, pair):
        self.pair, self.api, self.oscar = pair, pair.api, pair.oscar
        self.stories = {}

    def begin(self, name, ends, place=None):
        quantity = len(self.stories) + 1
        self.stories[name] = Story((place or self.pair.place)(quantity=quantity), quantity, ends)
        return self.stories[name].number

    def __getitem__(self, name):
        return self.stories[name].number

    def place_orders(self):
        for name in ("abandoned", "cancelled", "paid, cancelled and refunded"):
            self.begin(name, "closed")
        self.begin("paid", "paid")
        self.api.act(self.begin("extended", "pending"), "extend", seconds=3600)
        self.api.act(self.begin("extended, then abandoned", "closed"), "extend", seconds=3)
        for name, ends, seconds in [
            ("reopened", "pending", 3600),
            ("reopened, then paid", "paid", 1),
            ("reopened, then abandoned", "closed", 1),
        ]:
            self.pair.close(self.begin(name, ends))
            assert self.oscar.status(self[name]) == "Cancelled"
            self.pair.reopen(self[name], seconds)

    def pay_and_cancel(self):
        for name in ("paid", "reopened, then paid", "paid, cancelled and refunded"):
            assert self.oscar.pay(self[name])
        self.oscar.cancel(self["cancelled"])
        self.oscar.cancel(self["paid, cancelled and refunded"])
        self.oscar.refund(self["paid, cancelled and refunded"])

    def pay_at_the_last_moment(self):
        """Either may win this race. What counts is whether the buyer was charged."""
        leads = {f"paid {lead} ms before the deadline": lead / 1000 for lead in (50, 0, -50)}
        payers = {}
        for name, lead in leads.items():
            at = self.oscar.deadline(self.begin(name, None)).timestamp() - lead
            payers[name] = gevent.spawn_later(max(at - time.time(), 0), self.oscar.pay, self[name])
        for name, payer in payers.items():
            self.stories[name].ends = "paid" if payer.get() else "closed"

    def run(self):
        with self.pair.paused():
            self.place_orders()
            self.pay_and_cancel()
        self.pay_at_the_last_moment()

    def wait_for_deadlines(self, names):
        due = {self[name] for name in names if self.stories[name].ends != "pending"}

        def settled():
            return due <= {
                each["number"] for each in self.api.orders() if each["status"] in ("paid", "closed")
            }

        eventually(settled, 120, 0.2)

    def quantity(self, order):
        """A row has no basket."""
        return order["amount"] // TEAPOT_CENTS if self.pair.followed else order["items"][0]["quantity"]

    def disagreements(self):
        self.oscar.retry_calls()
        self.wait_for_deadlines(self.stories)
        found = {}
        for name, story in self.stories.items():
            self.pair.until_heard(story.number)
            order, amount = self.api.order(story.number), story.quantity * TEAPOT_CENTS
            assert (order["amount"], self.quantity(order)) == (amount, story.quantity)
            ended = self.oscar.status(story.number), order["status"]
            kept = order["received"] - order["refunded"]
            if ended != (IN_OSCAR[story.ends], story.ends):
                found[name] = ended
            elif order["stuck"] or kept != (amount if story.ends == "paid" else 0):
                found[name] = order["stuck"], kept
        in_orderwatch = sum(self.quantity(each) for each in self.api.orders() if each["status"] != "closed")
        meant = sum(story.quantity for story in self.stories.values() if story.ends != "closed")
        if not meant == self.oscar.allocated() == in_orderwatch:
            found["stock"] = meant, self.oscar.allocated(), in_orderwatch
        return found


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("oscar"))


def kill_orderwatch(pair):
    trade = Trade(pair)
    with pair.paused():
        trade.place_orders()
        before = list(trade.stories)
        pair.orderwatch.kill()
        outage = gevent.spawn(time.sleep, OUTAGE_SECONDS)
        trade.pay_and_cancel()
        trade.begin("placed in the outage", "closed", pair.oscar.check_out)
        assert pair.oscar.pay(trade.begin("placed and paid in the outage", "paid", pair.oscar.check_out))
        outage.get()
        pair.orderwatch.start()
    trade.wait_for_deadlines(before)  # the shop has not retried anything yet
    pair.oscar.retry_calls()
    return trade


def kill_the_shop(pair):
    trade = Trade(pair)
    with pair.paused():
        trade.place_orders()
        trade.pay_and_cancel()
        pair.oscar.kill()
    time.sleep(OUTAGE_SECONDS)
    assert pair.api.until(trade["abandoned"], stuck=["shop_unreachable"])["status"] == "pending"
    pair.oscar.start()
    return trade


@pytest.fixture(scope="module", autouse=True)
def outages(request, installed, tmp_path_factory):
    """They mostly wait, so they run beside the other tests."""

    def stage(kill):
        with Pair(installed, tmp_path_factory.mktemp(kill.__name__)) as pair:
            trade = kill(pair)
            trade.pay_at_the_last_moment()
            return trade.disagreements()

    selected = [item.callspec.params for item in request.session.items if hasattr(item, "callspec")]
    kills = [params["kill"] for params in selected if params.get("kill") in (kill_orderwatch, kill_the_shop)]
    running = {kill: gevent.spawn(stage, kill) for kill in kills}
    yield running
    gevent.killall(running.values())


def test_a_shop_with_no_code_is_mirrored_and_left_alone_until_it_has_the_handler(installed, tmp_path):
    with Pair(installed, tmp_path, asks=False, followed=True) as pair:
        trade, oscar = Trade(pair), pair.oscar
        abandoned = trade.begin("abandoned", "closed")
        assert oscar.pay(trade.begin("paid", "paid"))
        oscar.cancel(trade.begin("cancelled", "closed"))
        refunded = trade.begin("paid, cancelled and refunded", "closed")
        assert oscar.pay(refunded)
        pair.api.until(refunded, status="paid")
        oscar.cancel(refunded)
        pair.api.until(refunded, status="closed", stuck=["paid_after_close"])
        oscar.refund(refunded)
        pair.api.until(refunded, stuck=[], refunded=4 * TEAPOT_CENTS)
        add_agent(pair.orderwatch, "ada")
        client, url = signed_in_client(pair.orderwatch.url, "ada"), f"{pair.orderwatch.url}/export/trial.csv"
        eventually(lambda: f'"Overdue and still open","{abandoned}"' in client.get(url).text, every=0.2)

        ours = [pair.api.order(story.number)["status"] for story in trade.stories.values()]
        assert ours == ["pending", "paid", "closed", "closed"]
        assert [oscar.status(story.number) for story in trade.stories.values()] == [IN_OSCAR[s] for s in ours]

        oscar.kill()
        pair.asks = True
        pair.add_handler(oscar.url)
        oscar.start()
        pair.api.until(abandoned, status="closed")
        assert (oscar.status(abandoned), oscar.allocated()) == ("Cancelled", 2)


@pytest.mark.parametrize("followed", [False, True], ids=["by API", "followed"])
def test_both_agree_on_an_ordinary_day(installed, tmp_path, followed):
    with Pair(installed, tmp_path, followed=followed) as pair:
        trade = Trade(pair)
        trade.run()

        if followed:  # a row takes a moment to be read
            with suppress(AssertionError):
                eventually(lambda: not trade.disagreements(), every=1)
        assert trade.disagreements() == {}
        assert moment(pair.api.order(trade["abandoned"])["deadline"]) == pair.oscar.deadline(
            trade["abandoned"]
        )
        extended = pair.api.order(trade["extended"])
        assert extended["deadline"] in " ".join(pair.oscar.notes(extended["number"]))


def with_every_pay_dropped(installed, folder, asks):
    with Pair(installed, folder, asks=asks, wired=True) as pair:
        pair.to_orderwatch.drops = lambda path, body: path.endswith("/pay")
        trade = Trade(pair)
        trade.run()

        assert f"/api/v1/orders/{trade['paid']}/pay" in [path for path, _ in pair.to_orderwatch.lost]
        return trade.disagreements()


def test_both_agree_with_every_pay_dropped(installed, tmp_path):
    assert with_every_pay_dropped(installed, tmp_path, asks=True) == {}


def test_without_the_question_paid_orders_are_closed(installed, tmp_path):
    found = with_every_pay_dropped(installed, tmp_path, asks=False)

    assert found["paid"] == found["reopened, then paid"] == ("Paid", "closed")
    assert "stock" in found


def test_both_agree_when_the_shops_replies_are_lost(installed, tmp_path):
    tries = Counter()

    def first_try(path, event):
        message = event["type"], event["data"]["number"], event.get("id"), event["data"].get("deadline")
        tries[message] += 1
        return tries[message] == 1 and event["type"] != "order.created"

    with Pair(installed, tmp_path, wired=True) as pair:
        pair.to_shop.loses_reply = first_try
        # Else the question would never have to say "paid".
        pair.to_orderwatch.drops = lambda path, body: path.endswith("/pay")
        trade = Trade(pair)
        trade.run()

        assert trade.disagreements() == {}
        lost = {event["type"] for _, event in pair.to_shop.lost}
        assert lost >= {"order.close_proposed", "order.closed", "order.reopened", "order.paid"}


@pytest.fixture(scope="module")
def shared_pair(installed, tmp_path_factory):
    with Pair(installed, tmp_path_factory.mktemp("shared"), wired=True) as pair, pair.paused():
        yield pair


def test_the_echo_of_a_payment_does_not_undo_a_cancellation(shared_pair, monkeypatch):
    pair, number = shared_pair, shared_pair.place()
    with monkeypatch.context() as patch:
        patch.setattr(pair.to_shop, "drops", lambda path, event: True)
        assert pair.oscar.pay(number)
        pair.oscar.cancel(number)
        pair.oscar.retry_calls()
    pair.until_heard(number)

    assert "order.paid by key:oscar" in " ".join(pair.oscar.notes(number))
    assert pair.oscar.history(number) == ["Paid", "Cancelled"]
    pair.api.until(number, status="closed", stuck=["paid_after_close"])


def test_a_repeated_reopening_does_not_undo_a_cancellation(shared_pair, monkeypatch):
    pair, number = shared_pair, shared_pair.place()
    pair.close(number)
    with monkeypatch.context() as patch:
        # Not that to `order.closed`, which may still be on its way: the reopening would wait behind it.
        patch.setattr(pair.to_shop, "loses_reply", lambda path, event: event["type"] == "order.reopened")
        pair.reopen(number, 3600)
        pair.oscar.cancel(number)
        pair.oscar.retry_calls()
    pair.until_heard(number)

    assert pair.oscar.history(number) == ["Cancelled", "Pending", "Cancelled"]


def test_an_order_marked_paid_in_orderwatch_is_paid_in_oscar(shared_pair):
    pair, number = shared_pair, shared_pair.place()
    pair.api.act(number, "pay", reference="bank transfer")
    pair.until_heard(number)

    assert pair.oscar.status(number) == "Paid"


def test_a_cancelled_order_with_its_money_is_reopened_as_paid(shared_pair):
    pair, number = shared_pair, shared_pair.place()
    allocated = pair.oscar.allocated()
    assert pair.oscar.pay(number)
    pair.oscar.cancel(number)
    pair.oscar.retry_calls()
    pair.reopen(number, 3600)

    assert (pair.oscar.status(number), pair.api.order(number)["status"]) == ("Paid", "paid")
    assert pair.oscar.allocated() == allocated


def test_an_order_whose_stock_has_been_sold_is_not_reopened(shared_pair):
    pair, number = shared_pair, shared_pair.place(product=PRINT)
    pair.close(number)
    pair.place(product=PRINT)
    pair.reopen(number, 3600)
    pair.oscar.retry_calls()

    pair.api.until(number, status="closed")
    assert (pair.oscar.status(number), pair.oscar.allocated(PRINT)) == ("Cancelled", 1)


def test_a_refused_call_is_noted_on_the_order_and_not_retried(shared_pair):
    pair = shared_pair
    taken = pair.api.place(number=str(int(pair.place()) + 1))
    assert pair.place() == taken
    pair.oscar.retry_calls()

    assert any(note.startswith("Orderwatch refused /orders: ") for note in pair.oscar.notes(taken))
    assert pair.oscar.rows("SELECT * FROM orderwatch_glue_call") == []


def test_the_handler_passes_shop_check(shared_pair):
    checked = run(shared_pair.orderwatch.folder, "shop", "check")

    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize(("glue", "handler_says"), [({}, 404), ({"WEBHOOK_SECRET": "whsec_c2VjcmV0"}, 401)])
def test_the_shop_sells_with_no_glue_or_with_the_handler_only(installed, tmp_path, glue, handler_says):
    oscar = Oscar(installed, tmp_path / "shop")
    oscar.variables |= glue
    with oscar:
        assert "Teapot" in oscar.buyer.get(oscar.url, timeout=60).text
        kept, cancelled = oscar.check_out(2), oscar.check_out(3)
        assert oscar.pay(kept)
        oscar.cancel(cancelled)

        assert (oscar.status(kept), oscar.allocated()) == ("Paid", 2)
        assert oscar.rows("SELECT * FROM orderwatch_glue_call") == []
        assert oscar.buyer.post(f"{oscar.url}/orderwatch/", "{}", timeout=60).status_code == handler_says


def test_the_glues_migration_matches_its_model(tmp_path):
    manage(
        shop_environment(tmp_path, WEBHOOK_SECRET="unused"), "makemigrations", "--check", "orderwatch_glue"
    )


@pytest.mark.parametrize("kill", [kill_orderwatch, kill_the_shop])
def test_both_agree_after_an_outage_of_30_seconds(outages, kill):
    assert outages[kill].get() == {}
