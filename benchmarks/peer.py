"""Running a peer: a program in peers/ that closes orders its own way, on the same PostgreSQL server.

Each takes the database's and Redis's addresses as arguments, reads lines of [[id, deadline in µs], …],
and answers each with a line once those timers are set.
"""

import json
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import orders
from benchmarks.databases import Reader
from benchmarks.deadlines import SECOND, now
from tests.support.redis_servers import RedisServer

FOLDER = Path(__file__).with_name("peers")
PYTHON = FOLDER / ".venv/bin/python"
LINE = 2_000
# Ten times the default, so that Redis finds expired keys, and ends blocking waits, sooner.
TUNED_REDIS = ("hz 100", "active-expire-effort 10")


@dataclass(frozen=True)
class Program:
    file: str

    @property
    def on_node(self):
        return self.file.endswith(".js")

    def missing_program(self):
        return "npm" if self.on_node and not shutil.which("npm") else None

    def install(self):
        wishes = FOLDER / ("package.json" if self.on_node else "requirements.txt")
        done = FOLDER / ("node_modules" if self.on_node else ".venv") / "installed"
        if done.exists() and done.read_text() == wishes.read_text():
            return
        npm = [["npm", "install", "--silent", "--no-package-lock", "--no-audit", "--no-fund"]]
        pip = [[sys.executable, "-m", "venv", ".venv"], [PYTHON, "-m", "pip", "install", "-qr", wishes]]
        for command in npm if self.on_node else pip:
            subprocess.run(command, cwd=FOLDER, check=True)
        done.write_text(wishes.read_text())

    def start(self, *arguments):
        command = ["node" if self.on_node else PYTHON, self.file, *arguments]
        return subprocess.Popen(command, cwd=FOLDER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


PEERS = {
    "recipe": Program("expiry_recipe.py"),
    "apscheduler": Program("apscheduler_jobs.py"),
    "bullmq": Program("bullmq_jobs.js"),
    "bare-sql": Program("bare_sql.py"),
}
LIMIT = "bare-sql"  # it shows what the database can do; ratios are taken against the others


@contextmanager
def open_peer(program, database_url, *arguments):
    program.install()
    with RedisServer(*TUNED_REDIS) as redis, closing(Reader(database_url)) as reader:
        reader.connection.execute((FOLDER / "schema.sql").read_text())
        with program.start(database_url, redis.url, *arguments) as process:
            try:
                peer = Peer(process, reader)
                peer.set_timers([])  # waits until it is ready
                yield peer
            finally:
                process.kill()


class Peer:
    def __init__(self, process, reader):
        self.process, self.reader = process, reader
        self.placing_rate = 8_000  # orders a second; a first guess
        self._last_id = 0

    def add_pending(self, count, random):
        self.schedule([now() + round(orders.far_off(random) * SECOND) for _ in range(count)], random)
        if count:
            self.reader.connection.execute("VACUUM ANALYZE")
            self.reader.connection.execute("CHECKPOINT")

    def schedule(self, deadlines, random):
        timers = list(enumerate(deadlines, self._last_id + 1))
        connection = self.reader.connection
        with connection.cursor().copy("COPY orders (id, deadline, sku) FROM STDIN") as copy:
            for timer in timers:
                copy.write_row((*timer, random.randrange(len(orders.SKUS))))
        connection.execute("SELECT hold_stock(%s)", [self._last_id])
        self._last_id += len(timers)
        for start in range(0, len(timers), LINE):
            self.set_timers(timers[start : start + LINE])

    def set_timers(self, timers):
        print(json.dumps(timers), file=self.process.stdin, flush=True)
        assert self.process.stdout.readline(), "the peer has stopped"

    def verify(self, first_id, last_id):
        count = last_id - first_id + 1
        for table in ("history", "outbox"):
            rows = f"SELECT count(*), count(DISTINCT order_id) FROM {table} WHERE order_id >= {first_id}"
            assert self.reader.rows(rows) == [(count, count)], "not every order was closed exactly once"
        gap = "SELECT (SELECT sum(held) FROM stock) - (SELECT count(*) FROM orders WHERE status = 'pending')"
        assert self.reader.value(gap) == 0, "the stock does not add up"
