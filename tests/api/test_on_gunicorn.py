"""What depends on the HTTP server: names in paths, raw bytes, and bodies that come in chunks."""

import json
from urllib.parse import quote

import pytest

from tests.api.calls import refused, send
from tests.support.api import Api, path_of
from tests.support.processes import Instance

NAMES = [
    *("#1001", "INV/2027/0001", "shop:42", "/a//b", "a", "a/", "a/close", "batch", "/", "../a", "..."),
    *(
        "100%",
        "%2F",
        "a?b",
        "a+b;c",
        "a\\b",
        "A",
        " a b ",
        "订单　一号",
        "می\u200cخر",
        "👩\u200d💻",
        "😀" * 64,
    ),
]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def served(request, tmp_path_factory):
    settings = {}
    if request.param == "postgresql":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
    with Instance(tmp_path_factory.mktemp("served"), **settings) as instance:
        yield Api(instance.url, instance.add_key())
        assert "Traceback" not in instance.log.read_text()


def test_any_printable_name_reaches_its_own_order_and_stock(served):
    for name in NAMES:
        served.set_stock(name, 1)
        served.place(number=name, items=[{"sku": name, "quantity": 1}])

    for name in NAMES:
        assert (served.order(name)["number"], served.stock(name)) == (name, (1, 1))
        assert name in [order["number"] for order in served.orders(q=name)]
        assert served.ok("PATCH", path_of(name), {"amount": 1, "version": 1})["number"] == name
        assert served.act(name, "close", version=2)["number"] == name


def test_the_longest_names_fit_in_the_request_line(served):
    assert served.set_stock("😀" * 128, 1)["sku"] == "😀" * 128
    assert served.ok("GET", "/orders", q="😀" * 255, cursor=f"{10**17}_{10**17}", status="confirmed")


def test_slashes_may_arrive_decoded_by_a_proxy(served):
    number = served.place(number="INV/7//x")

    assert served.ok("POST", f"/orders/{quote(number)}/close")["number"] == number


def test_bytes_that_are_not_utf8_are_refused(served):
    refused(send(served, b"GET", b"/orders/%FF"), 404, "not_found", "number")
    for target in (b"/orders/\xff", b"/orders?q=\xff"):
        assert send(served, b"GET", target).status in (400, 404, 422)  # gunicorn may answer first
    refused(send(served, b"GET", b"/stats", b"Authorization: Bearer \xff"), 401, "unauthorized")
    assert send(served, b"GET", b"/stats", b"Cookie: \xff=\xfe", b"Accept-Language: \xff").status == 200


def test_a_chunked_body_is_read_whole_or_refused(served):
    order = json.dumps(served.new_order()).encode()

    refused(served.call("POST", "/orders", raw=iter([order, b" " * 2**20])), 413, "too_large", "body")
    broken = b"%x\r\n%s\r\nzz\r\n" % (len(order), order)
    refused(send(served, b"POST", b"/orders", b"Transfer-Encoding: chunked", body=broken), 400, "bad_request")
    assert served.call("POST", "/orders", raw=iter([order[:9], order[9:]])).status == 201


def test_a_body_announced_as_too_large_is_refused_before_it_comes(served):
    refused(send(served, b"POST", b"/orders/batch", b"Content-Length: 16000000"), 413, "too_large", "body")
