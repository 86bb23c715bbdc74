"""The demo's simulated gateway, as a benchmark's payment provider."""

import base64
import secrets

from webapp.demo.gateway import SimulatedGateway

NO_LIMIT = 100_000  # calls a second: the highest rate that can be set


class Gateway(SimulatedGateway):
    def __init__(self):
        super().__init__(f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}")
        self.start()

    def close(self):
        self.stop()

    def settings(self, **options):
        account = {"kind": "gateway", "url": self.url, "secret": self.secret, **options}
        return {f"providers__gateway__{name}": value for name, value in account.items()}

    def add_attempt(self, order):
        order["payment"] = {"provider": "gateway"}
        return self.open(order["number"], order["amount"], order["currency"])
