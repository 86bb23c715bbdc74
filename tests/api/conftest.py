import pytest

from tests.support.shops import Shop
from webapp.actions.unmatched_money import attend_to_unmatched
from webapp.payments import unmatched


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def api(request, tmp_path_factory):
    """One shop for a whole file, on each database in turn. Its tests keep to their own orders."""
    folder = tmp_path_factory.mktemp("api")
    url = f"sqlite:///{folder}/orderwatch.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    shop = Shop(url, folder)
    yield shop
    shop.stop()
    shop.gateway.stop()


@pytest.fixture
def unmatched_case(monkeypatch):
    """Makes a case of money that matches no order, and returns its id."""
    monkeypatch.setattr(unmatched, "WAIT_FOR_A_MATCH", 0)

    def make(shop, amount=100):
        reference = f"stray-{len(shop.gateway.payments)}"
        shop.gateway.open(reference, amount, "USD")
        shop.gateway.pay(reference)
        shop.notify(reference)
        attend_to_unmatched(shop.services)
        cases = shop.ok("GET", "/cases", reason="unmatched_payment", limit=1000)["cases"]
        return next(case["id"] for case in cases if case["transaction"]["reference"] == reference)

    return make
