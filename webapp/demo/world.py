"""One run of the demo, from a start or a reset to the next: an Orderwatch, its shop and its providers."""

import base64
import secrets
import shutil
from pathlib import Path

from webapp.clock import DAY
from webapp.demo import staff
from webapp.demo.gateway import SimulatedGateway
from webapp.demo.history import write_history
from webapp.demo.redis_switch import SwitchableRedis
from webapp.demo.scoreboard import Scoreboard
from webapp.demo.shop import FLAKY_PROVIDER, PROVIDER, Shop
from webapp.demo.traffic import Traffic
from webapp.runtime.services import Services
from webapp.settings import Settings
from webapp.store.database import Transaction
from webapp.store.migrate import migrate
from webapp.workers.supervisor import Workers

MOST_BYTES = 250 * 1024 * 1024
# The first routine check comes later than any scene's deadline, so that it is the last check that rescues.
CHECK_AFTER_SECONDS = (15, 10, 10, 10, 10, 10, 30, 300)


class World:
    def __init__(self, folder: Path, url: str, api_key: str) -> None:
        self.id = secrets.token_hex(8)
        self.api_key = api_key
        self._folder = folder / self.id[:6]
        self.gateways = {name: _open_gateway() for name in (PROVIDER, FLAKY_PROVIDER)}
        self.services = Services(self._settings())
        self.services.may_call_out = False
        self.redis = self.services.private_redis = SwitchableRedis(self._folder)
        database = self.services.database
        migrate(database)
        self.began_at = self.services.now()
        database.write(self._populate, seconds=None)
        self.scoreboard = Scoreboard(database, self.gateways)
        self.shop = Shop(url, self.gateways, lambda: database.write(staff.new_shop_key))
        self.traffic = Traffic(self.shop)
        self.workers = Workers(self.services)

    def is_worn_out(self) -> bool:
        size = sum(file.stat().st_size for file in self._folder.glob("orderwatch.db*"))
        return self.services.now() - self.began_at >= DAY or size > MOST_BYTES

    def close(self) -> None:
        self.shop.close()
        self.workers.stop()
        for gateway in self.gateways.values():
            gateway.stop()
        self.services.database.close()
        shutil.rmtree(self._folder)

    def _settings(self) -> Settings:
        """Made here in full, so that no variable and no file has a say."""
        common = {"kind": "gateway", "check_after_seconds": CHECK_AFTER_SECONDS}
        accounts = {name: {**common, "url": g.url, "secret": g.secret} for name, g in self.gateways.items()}
        return Settings.model_validate({"data_dir": self._folder, "providers": accounts})

    def _populate(self, tx: Transaction) -> None:
        staff.appoint(tx)
        staff.admit_key(tx, self.api_key)
        write_history(tx, self.services.accounts[PROVIDER], self.gateways[PROVIDER])


def _open_gateway() -> SimulatedGateway:
    gateway = SimulatedGateway("whsec_" + base64.b64encode(secrets.token_bytes(24)).decode())
    gateway.start()
    return gateway
