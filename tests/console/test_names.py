"""The console acts on every order number and SKU that the API takes."""

import pytest

from tests.support.browser import signed_in_client
from webapp.bulk import jobs
from webapp.bulk.starting import read_pasted

WITH_A_CJK_SPACE, WITH_A_JOINER = "订单\u30001001", "سفارش\u200cها-7"


@pytest.mark.parametrize("name", [WITH_A_CJK_SPACE, WITH_A_JOINER])
def test_a_name_that_python_calls_unprintable_can_be_ticked_closed_and_counted(open_shop, name):
    shop = open_shop()
    shop.place(number=name)
    shop.add_user("Ada", "admin")
    client = signed_in_client(shop.url, "Ada")

    client.post(f"{shop.url}/bulk/of/ticked", {"verb": "close", "number": name})
    client.post(f"{shop.url}/order-actions/close", params={"order": name})
    client.post(f"{shop.url}/stock-count", {"name": name, "on_hand": 3, "expected": 0})

    assert shop.order(name)["status"] == "closed"
    assert shop.stock(name) == (3, 0)
    with shop.database.read() as tx:
        assert jobs.numbers_of(tx, 1, [jobs.Outcome.QUEUED]) == [name]


def test_a_number_with_a_cjk_space_can_be_pasted(open_shop):
    shop = open_shop()
    shop.place(number=WITH_A_CJK_SPACE)

    assert read_pasted(shop.services, f"{WITH_A_CJK_SPACE}\n").numbers == [WITH_A_CJK_SPACE]
