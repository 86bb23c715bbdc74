"""Orderwatch as real processes, run through its command."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import urllib3

from tests.support.programs import free_port
from tests.support.waiting import eventually

COMMAND = [sys.executable, "-m", "webapp"]


def environment(**settings):
    """`database_url="…"` becomes ORDERWATCH_DATABASE_URL; the developer's own settings are left out."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ORDERWATCH_")}
    return inherited | {f"ORDERWATCH_{name.upper()}": str(value) for name, value in settings.items()}


def run(folder, *arguments, stdin=None, **settings):
    return subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        env=environment(**settings),
        input=stdin,
        capture_output=True,
        text=True,
    )


class Instance:
    """`orderwatch serve` on loopback. As a context manager it is started, and killed at the end."""

    def __init__(self, folder, *arguments, command="serve", **settings):
        self.folder, self.settings, self.port = folder, settings, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"{command}-{self.port}.log"
        self.command = [*COMMAND, command, "--port", str(self.port), *arguments]
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def start(self, wait=True):
        with self.log.open("ab") as log:
            options = {"stdout": log, "stderr": log, "start_new_session": True}
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=environment(**self.settings), **options
            )
        if wait:
            eventually(self.is_ready, within=60)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"{self.url}/readyz", retries=False, timeout=5).status == 200
        return False

    def signal(self, number):
        """To the master and its workers alike."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.__exit__()

    def add_key(self, role="admin"):
        added = run(self.folder, "key", "add", role, "--role", role, **self.settings)
        assert added.returncode == 0, added.stderr
        return added.stdout.strip()
