"""Only the clock that the product reads is stepped."""

import pytest
from sqlalchemy import func, select, update

from tests.runtime.test_grace import end_grace
from tests.support.asked_shop import AskedShop
from tests.support.browser import signed_in_client
from tests.support.shops import PASSWORD
from tests.support.waiting import eventually
from webapp.access import passwords
from webapp.alerts.channels import Channel
from webapp.clock import HOUR, MINUTE, SECOND
from webapp.console import layout
from webapp.orders.timers import Timer, Trigger
from webapp.refusals import Refusal
from webapp.store import breaks
from webapp.store.tables.orders import attempts
from webapp.store.tables.sessions import password_tries
from webapp.workers.alerter import Alerter
from webapp.workers.closer import settle_batch
from webapp.workers.shortcut import Shortcut

pytestmark = pytest.mark.usefixtures("database_url")  # first, so that it is dropped last


def banner(shop):
    with shop.app.test_request_context():
        return layout.surroundings()["pause"].actor


def test_the_very_first_batch_after_a_step_closes_nothing(shop, set_clock, receiver, monkeypatch):
    told = []
    monkeypatch.setattr(Channel, "send", lambda _, message: told.append(message.title) or True)
    shop.workers.stop()
    plain, with_attempt = shop.place(timeout_seconds=600), shop.place_with_attempt(timeout_seconds=600)
    shop.services.show_presence()

    set_clock(HOUR)
    settle_batch(Shortcut(shop.services), Timer.PAY, Trigger.SWEEP)
    AskedShop(receiver, shop)
    settle_batch(Shortcut(shop.services), Timer.PAY, Trigger.SWEEP)

    assert {shop.order(number)["status"] for number in (plain, with_attempt)} == {"pending"}
    shop.add_user("Ada", "admin")
    assert "clock has jumped" in signed_in_client(shop.url, "Ada").get(f"{shop.url}/orders").text
    Alerter(shop.services, "json://127.0.0.1:9/").step()
    assert told[0].startswith("The clock jumped 3") and told[0].endswith("s ahead")


def test_after_an_hour_ahead_and_back_all_work_goes_on(shop, set_clock, receiver):
    receiver.subscribe(shop)
    receiver.answer = lambda request: 500
    not_due = shop.place_with_attempt(timeout_seconds=1800)
    staff_closed = shop.place_with_attempt(timeout_seconds=7200)
    sold = shop.place_with_attempt(timeout_seconds=7200)
    paid = shop.place(timeout_seconds=7200, confirm_after_seconds=3)
    shop.gateway.fault = "down"
    set_clock(HOUR)
    eventually(lambda: shop.stats()["paused_until"])
    end_grace(shop)
    shop.call("POST", f"/orders/{staff_closed}/close", {})
    shop.until(not_due, stuck=["provider_unreachable"])
    shop.act(paid, "pay", reference="wire")
    shop.act(sold, "confirm", unpaid=True)
    with pytest.raises(Refusal):
        passwords.check(shop.database, "nobody", PASSWORD, "127.0.0.1")
    lease = update(attempts).where(attempts.c.reference == not_due)
    shop.database.write(lambda tx: tx.execute(lease.values(leased_until=tx.now + 12 * SECOND)))

    set_clock(0)
    shop.gateway.fault, receiver.answer = None, lambda request: 204

    shop.until(staff_closed, status="closed")
    shop.until(paid, status="confirmed")
    eventually(lambda: shop.gateway.payments[sold].state == "closed", within=60)
    assert shop.until(not_due, stuck=[])["status"] == "pending"
    eventually(lambda: {it["data"]["number"] for it in receiver.accepted()} >= {not_due, staff_closed, paid})
    with shop.database.read() as tx:
        for column in (attempts.c.leased_until, password_tries.c.at):
            assert tx.execute(select(func.max(column))).scalar() < tx.now + MINUTE
    shop.ok("DELETE", "/pause")
    shop.until(shop.place_with_attempt(timeout_seconds=0.05), status="closed")


def test_a_step_back_while_nothing_ran_is_noticed(database_url, set_clock, open_shop):
    set_clock(HOUR)
    before = open_shop(database_url)
    before.services.show_presence()
    before.stop()
    set_clock(0)

    shop = open_shop(database_url)

    eventually(lambda: shop.stats()["paused_until"])
    assert banner(shop) == "system:clock"


def test_a_slow_answer_or_one_from_before_a_step_is_no_step(monkeypatch):
    seen = breaks.Breaks()
    for asked, answered, reading in [(1, 1, 101), (2, 30, 103), (31, 60, 159), (62, 62, 900), (61, 63, 161)]:
        monkeypatch.setattr(breaks, "steady_now", lambda at=answered: at * SECOND)
        seen.see_time(asked * SECOND, reading * SECOND)

    assert seen.steps == [738 * SECOND]
