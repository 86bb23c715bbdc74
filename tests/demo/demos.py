"""`orderwatch demo` as a real process, with a temporary folder that the test can look into."""

import re
import sqlite3
import subprocess
from contextlib import closing

import requests

from tests.support.api import Api
from tests.support.browser import csrf_token, is_live
from tests.support.processes import COMMAND, environment
from tests.support.programs import free_port
from tests.support.waiting import eventually


class RunningDemo:
    def __init__(self, folder, command=COMMAND, pace=1, **variables):
        self.cwd, self.temp, self.log = folder / "cwd", folder / "tmp", folder / "output"
        self.cwd.mkdir(exist_ok=True)
        self.temp.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [
            *command,
            "demo",
            "--port",
            str(self.port),
            "--history-days",
            "2",
            "--pace",
            str(pace),
        ]
        self._environment = environment() | {"TMPDIR": str(self.temp)} | variables

    def __enter__(self):
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.cwd, env=self._environment, stdout=log, stderr=log
            )
        try:
            self.api = Api(self.url, eventually(self._printed_key, within=90)[0])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _printed_key(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"owk_\w{48}", self.log.read_text())

    def rows(self, query, *values, file="orderwatch.db"):
        """From the stored data, with no help from the product."""
        (file,) = self.temp.glob(f"*/*/{file}")
        with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as database:
            return database.execute(query, values).fetchall()

    def shop_rows(self, query, *values):
        return self.rows(query, *values, file="shop.db")

    def client(self, role=None):
        """A `requests` session that sends the CSRF token; with a role, it has signed in with one click."""
        client = requests.Session()
        client.trust_env = False
        client.headers["X-CSRFToken"] = csrf_token(client, f"{self.url}/login")
        if role:
            assert client.post(f"{self.url}/demo/sign-in", {"role": role}).url == f"{self.url}/"
            client.headers["X-CSRFToken"] = csrf_token(client, f"{self.url}/demo")
        return client

    def enter(self, visit, role="admin", **options):
        page = visit.signed_out(**options)
        page.goto(self.url)
        page.locator(f"button[value={role}]").click()
        is_live(page)
        return page
