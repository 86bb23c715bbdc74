"""No test here opens a connection: resolving and connecting are both replaced."""

import socket

import pytest

from webapp.refusals import Refusal
from webapp.webhooks import addresses, event_types

LINK_LOCAL = [
    *("169.254.7.7", "169.254.7.7.", "2851997447", "0xa9fe0707", "0251.0376.7.7", "169.254.1799"),
    *("１６９。２５４。７。７", "[fe80::7]", "[fe80::7%25eth0]", "[::ffff:169.254.7.7]", "[::ffff:a9fe:707]"),
    *("[64:ff9b::a9fe:707]", "shop.example@169.254.7.7:8080"),
]


@pytest.fixture(autouse=True)
def network(monkeypatch):
    class Network:
        def __init__(self):
            self.answers, self.dialled = [], []

    fake = Network()
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (a, 80)) for a in fake.answers]
    )
    monkeypatch.setattr(socket, "create_connection", fake.dialled.append)
    return fake


@pytest.mark.parametrize("host", LINK_LOCAL)
def test_a_link_local_address_is_refused_however_it_is_written(host):
    with pytest.raises(Refusal, match="link-local"):
        addresses.clean_url(f"http://{host}/hook")


@pytest.mark.parametrize("answers", [["169.254.7.7"], ["10.0.0.5", "::ffff:169.254.7.7"], ["fe80::7%eth0"]])
def test_a_name_that_resolves_to_a_link_local_address_is_never_dialled(network, answers):
    network.answers = answers

    with pytest.raises(OSError, match="link-local"):
        addresses.dial(("shop.example", 80))

    assert network.dialled == []


def test_the_address_that_was_checked_is_the_one_dialled(network):
    network.answers = ["10.0.0.5"]

    addresses.dial(("shop.example", 80))

    assert network.dialled == [("10.0.0.5", 80)]


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" HTTP://LocalHost:9000 \n", "http://localhost:9000"),
        ("http://[::1]:9000/a%2Fb?x=1#top", "http://[::1]:9000/a%2Fb?x=1"),
        ("http://192.168.1.4/hook", "http://192.168.1.4/hook"),
        ("https://商店.example/钩", "https://xn--czrs0t.example/%E9%92%A9"),
    ],
)
def test_ordinary_urls_are_taken_as_pasted(typed, clean):
    assert addresses.clean_url(typed) == clean


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "shop.example/hook",
        "file:///etc/hosts",
        "http://",
        "http://a:99999",
        "http://a/b\r\nX: y",
        "http://<a>/",
    ],
)
def test_anything_else_is_refused(typed):
    with pytest.raises(Refusal, match="expected an http"):
        addresses.clean_url(typed)


def test_a_misspelt_event_type_is_refused():
    with pytest.raises(Refusal, match=r"no type order\.close\."):
        event_types.clean_filter(["order.paid", "order.close"])
