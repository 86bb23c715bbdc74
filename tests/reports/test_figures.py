from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import update

from tests.api.conftest import unmatched_case  # noqa: F401
from tests.erasure.test_retention import run as remove_old_orders
from tests.reports import histories
from tests.reports.histories import AUTUMN, count_everything
from tests.store.test_released_store import released  # noqa: F401
from tests.support.waiting import eventually
from webapp.clock import DAY, HOUR, MINUTE, SECOND, rfc3339
from webapp.reports import adding, counting
from webapp.store.tables.orders import cases


def progress(shop):
    with shop.database.read() as tx:
        return counting.progress(tx)


def test_every_figure_is_what_the_orders_give_before_and_after_counting_and_deletion(
    counted_by_hand,
    shop,
    unmatched_case,  # noqa: F811
):
    lives = histories.live(shop, 120)
    later = shop.services.now() + DAY
    views = [
        *((0, later, zone) for zone in ("America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu")),
        (AUTUMN - 2 * HOUR, AUTUMN + 23 * HOUR, "America/New_York"),  # the day of 25 hours
        (*sorted(it.created_at for it in lives[::2])[5:50:44], "Asia/Kolkata"),
        (lives[4].created_at, lives[4].created_at + 1, "UTC"),
        (AUTUMN, AUTUMN, "UTC"),
    ]

    def check(known_cases):
        for start, end, zone in views:
            found = shop.ok(
                "GET", "/reports/timeouts", zone=zone, to=rfc3339(end), **{"from": rfc3339(start)}
            )
            assert found == histories.expected(lives, known_cases, start, end, ZoneInfo(zone))

    check([])
    count_everything(shop)
    check([])

    repaid, owed, *_ = (it for it in lives if it.fate == "timed_out" and not it.provider)
    for life in (repaid, owed):
        shop.act(life.number, "pay", 202, reference=f"late-{life.number}")
    unmatched = unmatched_case(shop)
    shop.database.write(lambda tx: tx.execute(update(cases).values(opened_at=cases.c.opened_at - 7 * MINUTE)))
    check(histories.stored_cases(shop))
    dropped = next(it for it in lives if it.fate == "unpaid" and not it.provider)
    shop.act(dropped.number, "close")
    shop.act(repaid.number, "settle", reference="cash")
    shop.ok("POST", f"/cases/{unmatched}/dismiss", {})
    dropped.fate = "cancelled"
    known_cases = histories.stored_cases(shop)
    assert sorted(bool(it.ended_at) for it in known_cases) == [False, True, True]
    check(known_cases)

    remove_old_orders(shop, 40, delete_after_days=30)  # some of them with changes that are not counted yet
    left = {order["number"] for order in shop.orders()}
    assert not left & {repaid.number, dropped.number} and len(left) < 60
    check(known_cases)
    count_everything(shop)
    check(known_cases)


def test_a_reopened_order_is_no_longer_lost_and_says_nothing_of_other_timeouts(open_shop):
    shop = open_shop()
    number = shop.place(timeout_seconds=1, amount=700)
    shop.until(number, status="closed")
    eventually(lambda: progress(shop).events_through == shop.services.feed.horizon())
    assert shop.ok("GET", "/reports/timeouts")["totals"][0]["timed_out_amount"] == 700

    shop.act(number, "reopen", timeout_seconds=3600)
    shop.act(number, "pay", reference="wire")

    found = shop.ok("GET", "/reports/timeouts")
    assert [found["totals"][0][name] for name in ("created", "paid", "timed_out_amount")] == [1, 1, 0]
    assert found["days"] == found["shorter_timeouts"] == []


def test_a_slice_that_another_instance_counted_meanwhile_is_not_counted_twice(
    counted_by_hand, shop, monkeypatch
):
    shop.place()

    def the_other_instance():
        monkeypatch.setattr(counting, "let_others_run", lambda: None)
        count_everything(shop)

    monkeypatch.setattr(counting, "let_others_run", the_other_instance)
    count_everything(shop)

    assert shop.ok("GET", "/reports/timeouts")["totals"][0]["created"] == 1


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_orders_of_the_first_release_are_counted(released, database_url, open_shop, monkeypatch):  # noqa: F811
    monkeypatch.setattr("webapp.workers.supervisor.Workers.start", lambda _: None)
    shop, old = open_shop(database_url), released["rows"]
    at_once = shop.ok("GET", "/reports/timeouts")
    monkeypatch.setattr(adding, "MOST_UNCOUNTED", 5)
    assert shop.ok("GET", "/reports/timeouts")["complete"] is False

    count_everything(shop)

    found = shop.ok("GET", "/reports/timeouts")
    assert found == at_once
    assert sum(it["created"] for it in found["totals"]) == len(old["orders"])
    assert sum(it["opened"] for it in found["cases"]) == len(old["cases"])
    for total in found["totals"]:
        closed = [
            it for it in old["orders"] if (it["status"], it["currency"]) == ("closed", total["currency"])
        ]
        timed_out = [it for it in closed if it["close_source"] in ("expiry_event", "delay_queue", "sweep")]
        assert total["timed_out_amount"] == sum(it["amount"] for it in timed_out)


def test_a_bad_range_or_zone_is_refused_by_name(open_shop):
    shop = open_shop()
    backwards = {"from": rfc3339(AUTUMN), "to": rfc3339(AUTUMN - SECOND)}
    for query, words in ((backwards, "swap"), ({"zone": "Mars/Base"}, "zone"), ({"zone": "Asia"}, "zone")):
        answer = shop.call("GET", "/reports/timeouts", fields=query)
        assert answer.status == 422 and words in answer.data.decode()
