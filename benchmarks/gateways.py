"""A benchmark's payment providers: the demo's simulated gateway, and one that costs less CPU."""

import base64
import secrets
import subprocess
from pathlib import Path

import urllib3

from webapp.demo.gateway import SimulatedGateway

NO_LIMIT = 100_000  # calls a second: the highest rate that can be set


class Gateway(SimulatedGateway):
    def __init__(self):
        super().__init__(_new_secret())
        self.start()

    def close(self):
        self.stop()

    def settings(self, **options):
        account = {"kind": "gateway", "url": self.url, "secret": self.secret, **options}
        return {f"providers__gateway__{name}": value for name, value in account.items()}

    def add_attempt(self, order):
        order["payment"] = {"provider": "gateway"}
        return self.open(order["number"], order["amount"], order["currency"])


class QuickGateway:
    """quick_gateway.js, which keeps only what was closed. It checks no signatures."""

    def __init__(self, milliseconds):
        command = ["node", Path(__file__).with_name("quick_gateway.js"), str(milliseconds)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = f"http://127.0.0.1:{int(self._process.stdout.readline())}"
        self.secret = _new_secret()

    settings = Gateway.settings

    def books(self):
        """Since the last look."""
        return urllib3.request("GET", f"{self.url}/books").json()

    def close(self):
        self._process.kill()
        self._process.wait()


def _new_secret():
    return f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
