import itertools

import pytest

from tests.api.calls import refused
from webapp.api import answers


@pytest.fixture(scope="module")
def book(api):
    """Numbers by status. Each batch shares its deadline and its other times, so pages break inside ties."""
    numbers = api.place_many([api.new_order(number=f"P-{n:03}", customer="Ann Lee") for n in range(120)])
    overdue = [api.new_order(number=f"C-{n}", deadline="2020-01-01T00:00:00Z") for n in range(30)]
    closed = api.place_many(overdue)
    for number in closed:
        api.until(number, status="closed")
    for number in numbers[:6]:
        api.act(number, "pay", reference=f"txn-{number}")
    api.act(numbers[0], "confirm")
    api.act(numbers[1], "hold")
    api.act(numbers[6], "pay", 202, reference="short", amount=1)
    api.act(closed[0], "pay", 202, reference="late")
    by_status = {"confirmed": numbers[:1], "paid": numbers[1:6], "pending": numbers[6:]}
    return by_status | {"closed": closed, "closing": []}


STUCK = {"P-001", "P-006", "C-0"}


def walk(api, what="orders", **query):
    found, cursor = [], ""
    while cursor is not None:
        page = api.ok("GET", f"/{what}", cursor=cursor, **query)
        assert len(page[what]) <= query.get("limit", 100)
        assert page[what] or not cursor
        found, cursor = found + [each["number"] for each in page[what]], page["next_cursor"]
    return found


def test_every_filter_pages_through_each_of_its_orders_once(api, book):
    for status, stuck, q in itertools.product(["", *book], ["", "true"], ["", "p-0"]):
        expected = book[status] if status else itertools.chain(*book.values())
        expected = [n for n in expected if (n in STUCK or not stuck) and n.startswith(q.upper())]

        found = walk(api, status=status, stuck=stuck, q=q, limit=2 if stuck else 30)

        assert sorted(found) == sorted(expected), (status, stuck, q)


def test_lists_have_their_stated_order_and_a_page_of_a_hundred(api, book):
    page = api.ok("GET", "/orders")["orders"]

    assert (len(page), page[0]["number"]) == (100, "C-29")
    assert walk(api, status="pending", limit=1000) == book["pending"]
    assert walk(api, status="paid") == book["paid"][::-1]


def test_a_page_that_ends_early_for_its_size_loses_no_order(api, book, monkeypatch):
    everything = walk(api, limit=1000)
    monkeypatch.setattr(answers, "FULL_PAGE_BYTES", 1000)

    assert len(api.ok("GET", "/orders", limit=1000)["orders"]) < len(everything)
    assert walk(api, limit=1000) == everything


def test_a_page_of_events_that_ends_early_for_its_size_loses_none(api, book, monkeypatch):
    everything = api.ok("GET", "/events", limit=1000)["events"]
    assert api.ok("GET", "/events", limit=150)["events"] == everything[:150]
    monkeypatch.setattr(answers, "FULL_PAGE_BYTES", 1000)

    first = api.ok("GET", "/events", limit=1000)
    second = api.ok("GET", "/events", after=first["next"], limit=50)

    assert first["events"] + second["events"] == everything[:150]


def test_search_finds_numbers_customers_and_transactions_as_people_type_them(api, book):
    for q in ("P-003", " #p-003\n", "Ｐ-００３", "003", "txn-P-003"):
        assert walk(api, q=q) == ["P-003"]
    assert len(walk(api, q="LEE")) == 120
    for q in ("%", "_", "P-%", "' OR 1=1 --", "\\"):
        assert walk(api, q=q) == []


def test_cases_are_listed_by_reason_those_without_an_order_too(api, book, unmatched_case):
    case = unmatched_case(api, amount=999)

    first, *rest = walk(api, "cases", limit=1)

    assert (first, sorted(rest)) == (None, sorted(STUCK))
    assert walk(api, "cases", reason="on_hold") == ["P-001"]
    assert (api.stats()["stuck"], api.stats()["open_cases"]) == (3, 4)
    api.ok("POST", f"/cases/{case}/dismiss")


def test_stats_are_exact(api, book):
    stats = api.stats()

    assert stats["orders"] == {status: len(numbers) for status, numbers in book.items()}
    assert sum(stats["closed_by"].values()) == len(book["closed"])


def test_a_cursor_from_elsewhere_is_refused_or_harmless(api):
    refused(api.call("GET", "/orders?cursor=abc"), 422, "bad_cursor", "cursor")
    for path in ("/orders?", "/orders?status=paid&", "/orders?status=pending&", "/cases?"):
        assert api.call("GET", f"{path}cursor={'9' * 18}_{'9' * 18}").status == 200
