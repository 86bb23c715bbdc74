import csv
import io
import re

from tests.support.browser import signed_in_client
from webapp.console import exports


def test_the_page_its_export_and_the_api_rank_cases_alike(shop, monkeypatch):
    monkeypatch.setattr(exports, "PAGE", 2)
    for number, amount, currency in [("a", 500, "USD"), ("b", 9000, "JPY"), ("c", 700, "USD")]:
        shop.place(number=number, amount=10_000, currency=currency)
        shop.act(number, "pay", 202, reference="part", amount=amount)
    shop.add_user("Ada", "viewer")
    client = signed_in_client(shop.url, "Ada")

    def rankings(**chosen):
        by_amount = chosen | {"sort": "amount"}
        page = client.get(f"{shop.url}/stuck", params=by_amount).text
        export = client.get(f"{shop.url}/export/stuck.csv", params=by_amount).content.decode("utf-8-sig")
        listed, cursor = [], ""
        while cursor is not None:
            answer = shop.ok("GET", "/cases", limit=1, cursor=cursor, **chosen)
            listed, cursor = listed + answer["cases"], answer["next_cursor"]
        return {
            "".join(re.findall(r'data-order="(\w)"', page)),
            "".join(row["Order number"] for row in csv.DictReader(io.StringIO(export))),
            "".join(case["number"] for case in listed),
        }

    assert rankings() == {"abc"}
    assert rankings(currency="usd") == {"ca"}
    shop.act("b", "accept")
    assert rankings() == {"ca"}
    assert re.findall(r'data-order="(\w)"', client.get(f"{shop.url}/stuck").text) == ["a", "c"]
