"""The simulated shop. Like a real one, it knows Orderwatch only by its HTTP API."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import urllib3

from webapp.clock import Instant, rfc3339
from webapp.demo.catalog import Basket
from webapp.demo.gateway import Payment, SimulatedGateway
from webapp.demo.shop_table import UNPAID, ShopTable
from webapp.refusals import Refusal

PROVIDER = "demopay"
FLAKY_PROVIDER = "flakypay"  # the one that goes down in the tour
CONFIRM_AFTER_SECONDS = 60


class Shop:
    def __init__(
        self, url: str, table: ShopTable, gateways: Mapping[str, SimulatedGateway], new_key: Callable[[], str]
    ) -> None:
        self.table = table
        self.unheard: list[Payment] = []  # paid, and no callback was ever sent
        self._url = url
        self._gateways = gateways
        self._new_key = new_key
        self._key = new_key()
        # Every call that the shop makes is safe to repeat.
        retries = urllib3.Retry(2, allowed_methods=None)
        self._http = urllib3.PoolManager(maxsize=8, block=True, timeout=60, retries=retries)

    def close(self) -> None:
        self._http.clear()

    def order(self, number: str, basket: Basket, seconds: float, provider: str | None = PROVIDER) -> None:
        """With a provider, the buyer has opened its pay page."""
        body = _order(number, basket) | {"timeout_seconds": seconds}
        self.table.add([(number, basket, UNPAID)])
        if provider:
            self._gateways[provider].open(number, basket.amount, basket.product.currency)
            body["payment"] = {"provider": provider}
        try:
            self._call("POST", "/orders", body)
        except Refusal:
            self.table.remove(number)
            if provider:
                del self._gateways[provider].payments[number]
            raise

    def open_pay_page(self, number: str, basket: Basket) -> None:
        self._gateways[PROVIDER].open(number, basket.amount, basket.product.currency)
        self._call("POST", f"/orders/{number}/payments", {"provider": PROVIDER})

    def move_deadline(self, number: str, deadline: Instant) -> None:
        self._call("PATCH", f"/orders/{number}", {"deadline": rfc3339(deadline)})

    def order_many(self, timeouts: Sequence[tuple[str, float]], basket: Basket) -> None:
        """By number and seconds to pay, for buyers who never get as far as a pay page."""
        self.table.add((number, basket, UNPAID) for number, _ in timeouts)
        orders = [_order(number, basket) | {"timeout_seconds": seconds} for number, seconds in timeouts]
        for result in self._call("POST", "/orders/batch", {"orders": orders})["results"]:
            if "code" in result:
                raise Refusal(result["code"], result["detail"])

    def pay(self, number: str, provider: str = PROVIDER, *, callback: bool = True) -> bool:
        """The buyer pays at the provider. False if the provider no longer takes this payment."""
        gateway = self._gateways[provider]
        taken = gateway.pay(number)
        if taken and callback:
            gateway.notify(number, f"{self._url}/callbacks/{provider}")
        elif taken:
            self.unheard.append(gateway.payments[number])
        return taken

    def pay_late(self, number: str) -> None:
        """A transfer reaches the provider after the payment was closed, and no callback is sent."""
        self._gateways[PROVIDER].set_state(number, "paid")
        self.unheard.append(self._gateways[PROVIDER].payments[number])

    def make_available(self, sku: str, units: int) -> None:
        held = self._call("GET", f"/stock/{sku}")["held"]
        self._call("PUT", f"/stock/{sku}", {"on_hand": held + units})

    def _call(self, method: str, path: str, body: object = None) -> Any:
        key = self._key
        response = self._send(method, path, body)
        if response.status == 401:  # a visitor revoked the key
            if key == self._key:
                self._key = self._new_key()
            response = self._send(method, path, body)
        answer = response.json()
        if response.status >= 400:
            raise Refusal(answer["code"], answer["detail"])
        return answer

    def _send(self, method: str, path: str, body: object) -> urllib3.BaseHTTPResponse:
        headers = {"Authorization": f"Bearer {self._key}"}
        return self._http.request(method, f"{self._url}/api/v1{path}", json=body, headers=headers)


def _order(number: str, basket: Basket) -> dict[str, Any]:
    return {
        "number": number,
        "amount": basket.amount,
        "currency": basket.product.currency,
        "customer": basket.customer,
        "items": [{"sku": basket.product.sku, "quantity": basket.quantity}],
        "confirm_after_seconds": CONFIRM_AFTER_SECONDS,
    }
