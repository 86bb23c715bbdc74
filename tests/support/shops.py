"""A whole Orderwatch inside the test's process, with a simulated gateway: the `shop` fixture."""

import base64
import secrets
import socket
from contextlib import ExitStack

import pytest
from gevent.pool import Pool
from gevent.pywsgi import WSGIServer
from jinja2 import MemcachedBytecodeCache
from werkzeug.security import generate_password_hash

from tests.support.api import Api
from tests.support.databases import migrated_sqlite_file
from webapp.access import keys, users
from webapp.access.roles import Role
from webapp.app import create_app
from webapp.demo.gateway import SimulatedGateway
from webapp.orders.model import Actor
from webapp.orders.timers import Trigger
from webapp.runtime.services import Services
from webapp.settings import Settings
from webapp.store.migrate import migrate
from webapp.workers.supervisor import Workers

TESTER = Actor("system:test")
PASSWORD = "a long enough password"
_QUICK_HASH = generate_password_hash(PASSWORD, "pbkdf2:sha256:1")  # real ones took a tenth of the suite


class _Memory(dict):
    def set(self, key, value):
        self[key] = value


_COMPILED_TEMPLATES = MemcachedBytecodeCache(_Memory())


def new_gateway():
    gateway = SimulatedGateway("whsec_" + base64.b64encode(secrets.token_bytes(24)).decode())
    gateway.start()
    return gateway


def account_for(gateway, **settings):
    return {"kind": "gateway", "url": gateway.url, "secret": gateway.secret, **settings}


class _Server(WSGIServer):
    def handle(self, connection, address):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().handle(connection, address)


class Shop(Api):
    """Calls the API with an admin's key. Its gateway account is `gw`, and makes no routine checks."""

    def __init__(
        self, database_url, data_dir, triggers=tuple(Trigger), gateway=None, providers=None, **settings
    ):
        self.gateway = gateway or new_gateway()
        providers = providers or {
            "gw": account_for(self.gateway, check_after_seconds=[3600], rate=5000, pool=128)
        }
        providers = {name: {"timeout_seconds": 10} | account for name, account in providers.items()}
        self.settings = Settings(
            database_url=database_url, data_dir=data_dir, providers=providers, **settings
        )
        self.services = Services(self.settings, triggers)
        self.database = self.services.database
        if self.database.file and not self.database.file.exists():
            self.database.file.touch(0o600)
            self.database.file.write_bytes(migrated_sqlite_file())
        migrate(self.database)
        self.app = create_app(self.services)
        self.app.jinja_env.bytecode_cache = _COMPILED_TEMPLATES
        self.workers = Workers(self.services)
        self.workers.start()
        self._server = _Server(("127.0.0.1", 0), self.app, backlog=1024, spawn=Pool(), log=None)
        self._server.start()
        super().__init__(f"http://127.0.0.1:{self._server.server_port}", self.add_key(Role.ADMIN))

    def stop(self):
        if self._server.started:
            self._server.stop(timeout=0)
            channel = self.app.extensions["channel"]
            for sid in list(channel.watchers):  # or their pages would be drawn for the rest of the test run
                channel.leave(sid)
            self.workers.stop()
            self.database.close()

    def add_key(self, role):
        return self.database.write(lambda tx: keys.add(tx, TESTER, str(role), Role(role)))

    def as_role(self, role):
        return Api(self.url, self.add_key(role))

    def add_user(self, name, role):
        self.database.write(lambda tx: users.add(tx, TESTER, name, Role(role), _QUICK_HASH))

    def place_with_attempt(self, **fields):
        """An order whose buyer has opened a payment at the gateway, under the order's number."""
        order = self.new_order(payment={"provider": "gw"}, **fields)
        self.gateway.open(order["number"], order["amount"], order["currency"])
        return self.ok("POST", "/orders", order, 201)["number"]

    def notify(self, reference):
        headers, body = self.gateway.callback(reference)
        answer = self._http.request("POST", f"{self.url}/callbacks/gw", headers=headers, body=body)
        assert answer.status // 100 == 2, answer.data


@pytest.fixture
def open_shop(tmp_path):
    with ExitStack() as cleanup:

        def open_one(database_url=None, **options):
            shop = Shop(database_url or f"sqlite:///{tmp_path}/orderwatch.db", tmp_path, **options)
            cleanup.callback(shop.gateway.stop)
            cleanup.callback(shop.stop)
            return shop

        yield open_one


@pytest.fixture
def shop(open_shop, database_url):
    """On each database in turn. For SQLite alone, call `open_shop()`."""
    return open_shop(database_url)
