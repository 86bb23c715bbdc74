"""One run of the demo, from a start or a reset to the next: an Orderwatch, its shop and its providers."""

import base64
import secrets
import shutil
from pathlib import Path

from gevent.pool import Group

from webapp.actions import webhooks
from webapp.clock import DAY
from webapp.demo import staff
from webapp.demo.gateway import SimulatedGateway
from webapp.demo.history import History
from webapp.demo.redis_switch import SwitchableRedis
from webapp.demo.scoreboard import Scoreboard
from webapp.demo.shop import FLAKY_PROVIDER, PROVIDER, Shop
from webapp.demo.shop_handler import MOVES, ShopHandler
from webapp.demo.shop_table import ShopTable
from webapp.demo.traffic import Traffic
from webapp.runtime.services import Services
from webapp.settings import Settings
from webapp.store.database import Transaction
from webapp.store.migrate import migrate
from webapp.webhooks import endpoints
from webapp.workers.supervisor import Workers

MOST_BYTES = 250 * 1024 * 1024
# No routine check comes within a scene, or between a late payment and its deadline.
CHECK_AFTER_SECONDS = (600, 3600)
RECONNECT_EVERY_SECONDS = 1


class World:
    def __init__(self, folder: Path, url: str, api_key: str, history_days: int) -> None:
        self.id = secrets.token_hex(8)
        self.api_key = api_key
        self._folder = folder / self.id[:6]
        self.gateways = {name: _open_gateway() for name in (PROVIDER, FLAKY_PROVIDER)}
        self.services = Services(self._settings())
        self.services.may_call_out = False
        self.redis = self.services.private_redis = SwitchableRedis(self._folder)
        database = self.services.database
        migrate(database)
        database.write(self._appoint)
        table = ShopTable(self._folder / "shop.db")
        self.history = History(self.services, self.gateways, history_days)
        self.history.write(table)
        self.began_at = self.services.now()
        self.handler = ShopHandler(table, self._ask_shop_at)
        self.shop = Shop(url, table, self.gateways, lambda: database.write(staff.new_shop_key))
        self.scoreboard = Scoreboard(self.shop, self.gateways, self.began_at)
        self._traffic = Traffic(self.shop, self.history.deciding)
        self._workers = Workers(self.services)
        self._filling_in = Group()

    def open(self) -> None:
        self._workers.start()
        self._workers.repeat("The demo's asking endpoint", self.handler.connect, RECONNECT_EVERY_SECONDS)
        self._traffic.start()
        self._filling_in.spawn(self.history.fill_in)

    def stop_acting(self) -> None:
        self._traffic.stop()
        self._filling_in.kill()

    def is_worn_out(self) -> bool:
        size = sum(file.stat().st_size for file in self._folder.glob("orderwatch.db*"))
        return self.services.now() - self.began_at >= DAY or size > MOST_BYTES

    def close(self) -> None:
        self.shop.close()
        self._workers.stop()
        self.handler.stop()
        self.shop.table.close()
        for gateway in self.gateways.values():
            gateway.stop()
        self.services.database.close()
        shutil.rmtree(self._folder)

    def _settings(self) -> Settings:
        """Made here in full, so that no variable and no file has a say."""
        common = {"kind": "gateway", "check_after_seconds": CHECK_AFTER_SECONDS}
        accounts = {name: {**common, "url": g.url, "secret": g.secret} for name, g in self.gateways.items()}
        return Settings.model_validate({"data_dir": self._folder, "providers": accounts})

    def _appoint(self, tx: Transaction) -> None:
        staff.appoint(tx)
        staff.admit_key(tx, self.api_key)

    def _ask_shop_at(self, url: str) -> str:
        """A visitor may have removed the endpoint, stopped the asking or rotated the secret."""
        with self.services.database.read() as tx:
            if endpoint := endpoints.asking(tx):
                return endpoint.secret
        return webhooks.change(self.services, lambda tx: staff.ask_shop_at(tx, url, MOVES))


def _open_gateway() -> SimulatedGateway:
    gateway = SimulatedGateway("whsec_" + base64.b64encode(secrets.token_bytes(24)).decode())
    gateway.start()
    return gateway
