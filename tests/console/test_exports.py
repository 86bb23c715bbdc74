import csv
import io

import pytest

from tests.support.browser import signed_in_client
from webapp.actions import casework
from webapp.console import audit, exports
from webapp.orders.model import Actor
from webapp.queries import matching


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(exports, "PAGE", 2)
    monkeypatch.setattr(audit, "STRIDE", 2)


def admin_of(shop):
    shop.add_user("Ada", "admin")
    return signed_in_client(shop.url, "Ada")


def rows(response):
    assert response.headers["Content-Type"] == "text/csv; charset=utf-8", response.text
    assert response.headers["Transfer-Encoding"] == "chunked"
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_each_list_is_exported_whole_under_its_filter(shop):
    client = admin_of(shop)
    numbers = [shop.place(amount=1990, currency="KWD", customer="=1+1") for _ in range(5)]
    for number in numbers[:3]:
        shop.act(number, "pay", 202, reference=f"bank {number}", amount=1000)
    shop.act(numbers[4], "close")
    for sku in ("tea-1", "tea-2", "tea-3", "cup"):
        shop.set_stock(sku, 7)
    case_id = shop.ok("GET", "/cases")["cases"][0]["id"]
    casework.assign(shop.services, Actor("user:Ada"), case_id, "Bo", None, "Called the buyer")
    casework.note_on_case(shop.services, Actor("user:Bo"), case_id, "明天再付")

    def export(address):
        return rows(client.get(f"{shop.url}/export/{address}"))

    orders = export("orders.csv?status=pending")
    assert [row["Order number"] for row in orders] == numbers[:4]
    assert [orders[0][name] for name in ("Amount", "Received", "Customer")] == ["1.990", "1.000", "'=1+1"]
    assert [row["SKU"] for row in export("stock.csv?q=tea")] == ["tea-1", "tea-2", "tea-3"]
    assert len(export("stuck.csv")) == 3
    (owned,) = export("stuck.csv?owner=Bo")
    notes = [line.partition(" ")[2] for line in owned["Notes"].splitlines()]
    assert (owned["Owner"], notes) == ("Bo", ["Ada: Called the buyer", "Bo: 明天再付"])
    log = export("audit.csv?kind=access&q=export")
    assert (len(log), log[-1]["What"]) == (5, "Exported /export/orders.csv?status=pending.")


def test_a_search_that_was_cut_short_is_not_exported(open_shop, monkeypatch):
    shop = open_shop()
    client = admin_of(shop)
    shop.place_many([shop.new_order(customer="Li Lei") for _ in range(3)])
    monkeypatch.setattr(matching, "MOST_MATCHES", 2)
    assert "incomplete" in client.get(f"{shop.url}/export/orders.csv?q=li").json()["message"]
    assert "Export CSV" not in client.get(f"{shop.url}/orders?q=li").text


def test_a_large_export_in_chinese_can_be_pasted_back(open_shop):
    shop = open_shop()
    client = admin_of(shop)
    client.cookies["language"] = "zh_Hans"
    shop.place_many([shop.new_order(number=f"{n:018}", customer="李,\n" * 600) for n in range(200)])
    exported = client.get(f"{shop.url}/export/orders.csv").content
    assert exported.decode().startswith('\ufeff"订单号"') and len(exported) > 500_000

    answer = client.post(f"{shop.url}/bulk/of/pasted?verb=close", files={"list": (None, exported)}).json()

    assert "关闭 200 个订单" in client.get(shop.url + answer["go"]).text
