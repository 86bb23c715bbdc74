"""Each way out of each case, through the buttons that the pages really show."""

import re

import pytest

from tests.console import scenes
from tests.console.desks import Desk
from tests.support.money import paid_after_close
from tests.support.shops import TESTER, account_for, new_gateway
from webapp.clock import MINUTE, rfc3339
from webapp.console import stuck
from webapp.console.words import terms
from webapp.console.words.events import SENTENCES
from webapp.runtime.breaker import FAILURES_TO_OPEN
from webapp.timers.health import Problem
from webapp.verbs import processing_errors
from webapp.webhooks.event_types import EVENT_TYPES


@pytest.fixture
def sqlite_shop(open_shop):
    return open_shop()


@pytest.fixture
def desk(sqlite_shop):
    return Desk(sqlite_shop)


def short(shop):
    return scenes.paid(shop, 60)


def overpaid(shop):
    return scenes.paid(shop, 160)


def refund_refused(shop):
    number = overpaid(shop)
    shop.gateway.refund_outcome = "failed"
    shop.act(number, "refund", 409)
    shop.gateway.refund_outcome = "succeeded"
    return number


def on_hold(shop):
    return shop.act(scenes.paid(shop), "hold")["number"]


def set_aside_after_errors(shop):
    number = shop.place()
    shop.services.change(
        TESTER,
        lambda book: processing_errors.set_aside(book, book.lock_numbers([number])[number].id, "broken"),
    )
    return number


def unreachable(shop):
    return scenes.provider_outage(shop, orders=1)[0]


WAYS_OUT = [
    (paid_after_close, "Reopen", "paid", 0),
    (paid_after_close, "Refund", "closed", 100),
    (paid_after_close, "Returned another way", "closed", 100),
    (short, "Keep as full payment", "paid", 0),
    (short, "Refund", "pending", 60),
    (overpaid, "Refund", "paid", 60),
    (overpaid, "Keep as full payment", "paid", 0),
    (refund_refused, "Retry refund", "paid", 60),
    (on_hold, "Release", "paid", 0),
    (set_aside_after_errors, "Re-query", "pending", 0),
    (unreachable, "Force close", "closed", 0),
]


def test_every_case_ends_by_each_of_its_buttons_and_the_timeline_tells_it(sqlite_shop, desk):
    for make, label, status, refunded in WAYS_OUT:
        number = make(sqlite_shop)
        assert sqlite_shop.order(number)["stuck"], label

        answer = desk.press(f"/orders/{number}", label, reference="BANK-7")

        assert answer["ok"], (label, answer)
        sqlite_shop.until(number, status=status, refunded=refunded, stuck=[])
        assert "Case ended" in desk.read(f"/orders/{number}")


def test_every_type_of_event_has_its_sentence():
    assert set(EVENT_TYPES) <= SENTENCES.keys()


def test_unmatched_money_is_attached_dismissed_or_settled(sqlite_shop, desk):
    number = sqlite_shop.place()
    scenes.unmatched_money(sqlite_shop, "X1", "X2", "X3")

    assert desk.press("/stuck", "Attach", number="A0")["message"] == "There is no order A0."
    assert desk.press("/stuck", "Attach", number=f" #{number} ", shown=number)["ok"]
    assert desk.press("/stuck", "Dismiss")["ok"]
    assert desk.press("/stuck", "Returned another way")["message"] == "Enter a reference."
    assert desk.press("/stuck", "Returned another way", reference="BANK-7")["ok"]

    assert sqlite_shop.order(number)["status"] == "paid"
    assert "Nothing is stuck" in desk.read("/stuck")
    assert "settled elsewhere by Ada, reference BANK-7" in desk.read("/")


def test_an_agent_is_offered_nothing_that_moves_money(sqlite_shop):
    number, agent = paid_after_close(sqlite_shop), Desk(sqlite_shop, "Bo", "agent")

    for path in ("/stuck", f"/orders/{number}"):
        assert agent.buttons(path).keys() == {
            "Reopen",
            "Re-query",
            "Claim",
            "Hand over",
            "Hand to a lead",
            "Notes",
        }


def test_marking_paid_reads_an_amount_as_people_type_it_and_never_guesses(sqlite_shop, desk):
    number = sqlite_shop.place(amount=250_100, currency="EUR")

    def mark(amount):
        return desk.press(f"/orders/{number}", "Mark paid", reference=f"BANK {amount}", amount=amount)["ok"]

    assert not any(map(mark, ("12,50", "1.005", "-5", "0", "1e3", "")))
    assert mark("1,250.5") and mark("１２５０．５０")
    assert (
        desk.press(f"/orders/{number}", "Confirm")
        == desk.client.post(f"{desk.url}/order-actions/confirm?order={number}").json()
    )
    sqlite_shop.until(number, status="confirmed", received=250_100)


def test_a_case_is_claimed_once_and_handed_over_with_its_next_step(shop):
    number, ada, bo = short(shop), Desk(shop), Desk(shop, "Bo", "agent")
    _, claim = bo.buttons("/stuck")["Claim"]

    assert ada.press("/stuck", "Claim")["ok"]
    assert bo.client.post(shop.url + claim).json()["message"] == "Ada has taken this case in the meantime."
    assert not ada.press("/stuck", "Hand over", to="Nobody")["ok"]
    assert ada.press("/stuck", "Hand over", to="Bo", note="Call the buyer\x00 at ten")["ok"]
    assert "Ada: Call the buyer at ten" in bo.read("/stuck?owner=Bo")
    assert bo.press("/stuck", "Notes", note="No answer")["ok"]

    assert number not in bo.read("/stuck?owner=Ada") + bo.read("/stuck?unowned=true")
    page = bo.read(f"/orders/{number}")
    assert all(text in page for text in ("Call the buyer", "No answer", "assigned to Bo by Ada"))
    assert "Call the buyer" not in str(shop.order(number))


def test_a_button_not_yet_redrawn_works_after_ones_own_change_but_not_after_a_colleagues(sqlite_shop, desk):
    number, bo = sqlite_shop.place(), Desk(sqlite_shop, "Bo", "agent")
    close = desk.buttons(f"/orders/{number}")["Close"]
    assert desk.press(f"/orders/{number}", "Extend", minutes=15)["ok"]

    assert "it was extended by Ada" in bo.use(close)["message"]
    assert desk.use(close)["ok"]


def test_a_recount_is_refused_if_the_count_has_changed(shop):
    desk = Desk(shop)
    assert desk.client.post(
        f"{shop.url}/stock-count", {"name": "tea/250", "on_hand": "1,000", "expected": 0}
    ).json()["ok"]
    _, url = desk.buttons("/stock?q=TEA")["Edit count"]

    stale = desk.client.post(shop.url + url, {"on_hand": 5, "expected": 7}).json()

    assert not stale["ok"] and stale["fields"] == {"expected": 1000}
    assert desk.press("/stock/tea%2F250", "Edit count", on_hand="5")["ok"]
    assert shop.stock("tea/250") == (5, 0)


def test_lists_page_through_everything_and_an_exact_number_comes_first(sqlite_shop, desk):
    numbers = sqlite_shop.place_many([sqlite_shop.new_order(number=f"7{n or ''}") for n in range(120)])

    assert desk.every_order("/orders") == numbers
    assert re.search(r'data-order="([^"]+)"', desk.read("/orders?q=7"))[1] == "7"


def test_cases_in_several_currencies_are_ranked_by_age_and_in_one_by_amount(shop, monkeypatch):
    monkeypatch.setattr(stuck, "PAGE_SIZE", 1)
    small, yen, large = (
        shop.act(scenes.paid(shop, amount=amount, currency=currency), "hold")["number"]
        for amount, currency in ((100, "USD"), (5000, "JPY"), (4900, "USD"))
    )
    desk = Desk(shop)

    assert desk.every_order("/stuck") == [small, yen, large]
    assert desk.every_order("/stuck?currency=usd") == [small, large]
    assert desk.every_order("/stuck?currency=usd&sort=amount") == [large, small]
    export = re.search(r'href="([^"]+)" download', desk.read("/stuck?currency=JPY"))[1]
    assert [number in desk.read(export) for number in (small, yen)] == [False, True]


def test_the_outage_banner_counts_only_orders_that_wait_for_the_provider_that_is_down(open_shop):
    gateway = new_gateway()
    account = account_for(gateway, check_after_seconds=[3600], rate=5000)
    shop = open_shop(gateway=gateway, providers={"gw": account, "other": account})
    numbers, desk = scenes.provider_outage(shop), Desk(shop)
    bystander = shop.place(payment={"provider": "other"})
    shop.act(bystander, "close", 202)
    for _ in range(3):
        shop.act(bystander, "requery", 502)
    shop.until(bystander, stuck=["provider_unreachable"])

    page = desk.read("/orders")
    assert "No answer from gw." in page and "4 orders are kept open" in page
    assert desk.every_order(re.search(r'href="([^"]+)">See the orders', page)[1]) == numbers

    for number in numbers:
        shop.act(number, "extend", seconds=600)
    assert "No answer from gw" not in desk.read("/orders")
    assert "No answer from gw" in desk.read("/")


def test_a_provider_that_nobody_has_called_lately_is_not_reported_as_down(sqlite_shop, monkeypatch):
    scenes.as_if_set_up(monkeypatch)
    sqlite_shop.place()
    for index in range(FAILURES_TO_OPEN):
        sqlite_shop.services.accounts["gw"].breaker.failed(str(index), "HTTP 503")

    assert "Everything is running" in Desk(sqlite_shop, role="agent").read("/")


def test_in_chinese_an_english_error_follows_words_that_say_what_went_wrong(sqlite_shop, desk):
    number = scenes.provider_outage(sqlite_shop)[0]
    desk.client.cookies["language"] = "zh_Hans"

    for path in ("/health", "/stuck", f"/orders/{number}"):
        texts = re.findall(r">([^<>]*HTTP 503[^<>]*)<", desk.read(path))
        assert texts and all(re.match(r"\s*[一-鿿]", text) for text in texts), (path, texts)
    assert terms.REDIS_PROBLEMS.keys() == set(Problem)


def test_money_has_its_currencys_decimals_and_a_bad_zone_falls_back(sqlite_shop, desk):
    for currency in ("USD", "JPY", "KWD", "IQD"):
        sqlite_shop.place(amount=1_234_567, currency=currency)
    desk.client.cookies["zone"] = "../../etc"

    page = desk.read("/orders")

    assert all(text in page for text in ("$12,345.67", "¥1,234,567", "KWD\xa01,234.567", "IQD\xa01,234.567"))
    assert "Times in UTC" in page


def test_every_list_and_filter_works_on_both_databases(shop):
    shop.set_stock("TEA", 5)
    number = scenes.paid(shop, 60, customer="Mei Lin", items=[{"sku": "TEA", "quantity": 1}])
    newer, desk = shop.place(customer="Mei Lin"), Desk(shop)
    scenes.provider_outage(shop)
    orders = ("", "?status=all", "?q=mei", "?q=LIN&status=open", "?sku=TEA", "?stuck=true", f"/{number}")

    for path in (
        *(f"/orders{each}" for each in orders),
        "/stuck?reason=amount_mismatch",
        "/stock/TEA?after=0",
    ):
        assert f'data-order="{number}"' in desk.read(path), path
    assert newer in desk.read(f"/orders/{number}")
    assert "No answer from gw" in desk.read("/health?range=day")


def test_the_overview_says_when_closing_has_fallen_behind(sqlite_shop, desk):
    sqlite_shop.workers.stop()

    sqlite_shop.place(deadline=rfc3339(sqlite_shop.services.now() - 5 * MINUTE))

    assert "Closing is 5 minutes behind." in desk.read("/")
