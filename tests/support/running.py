"""For tests of real processes: plain gunicorn, quick access to their database, and a console's socket."""

import json
import socket
import sys
from contextlib import closing
from pathlib import Path

import websocket

import webapp
from tests.support.api import Api
from tests.support.processes import Instance
from tests.support.shops import PASSWORD, TESTER
from webapp.access import keys, users
from webapp.access.roles import Role
from webapp.runtime.services import open_database
from webapp.settings import Settings

ROOT = Path(webapp.__file__).parent.parent


class PlainGunicorn(Instance):
    def __init__(self, folder, *arguments, **settings):
        super().__init__(folder, **settings)
        options = ["--no-control-socket", "--pythonpath", str(ROOT), "--bind", f"127.0.0.1:{self.port}"]
        self.command = [sys.executable, "-m", "gunicorn", "-k", "gevent", *options, *arguments, "wsgi:app"]


def listens(address, family=socket.AF_INET):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def write_to(instance, work):
    """In this process, which is quicker than a command."""
    settings = Settings(data_dir=instance.folder / "data", database_url=url_of(instance))
    with closing(open_database(settings)) as database:
        return database.write(work)


def url_of(instance):
    return instance.settings.get("database_url", f"sqlite:///{instance.folder}/data/orderwatch.db")


def api_of(instance):
    return Api(instance.url, write_to(instance, lambda tx: keys.add(tx, TESTER, "test", Role.ADMIN)))


def add_agent(instance, name):
    password_hash = users.hash_password(PASSWORD)
    write_to(instance, lambda tx: users.add(tx, TESTER, name, Role.AGENT, password_hash))


class Watcher:
    """The socket of a signed-in client's /orders page."""

    def __init__(self, url, client, **options):
        address = f"ws{url.removeprefix('http')}/socket.io/?EIO=4&transport=websocket"
        cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
        self.socket = websocket.create_connection(
            address, timeout=30, cookie=cookie, origin=url, http_no_proxy=["*"], **options
        )
        self.socket.recv()
        self.socket.send("40" + json.dumps({"page": "/orders"}))
        self.until('"frame"')

    def until(self, text):
        for _ in range(60):  # a beat comes every second
            if text in self.socket.recv():
                return
        raise AssertionError(f"{text} never came")
