"""The figures of one run: a table for people, and JSON."""

import json
import math
import os
import platform
import re
import sqlite3
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from glob import glob
from importlib.metadata import version
from pathlib import Path

from benchmarks.databases import DATABASES
from benchmarks.peer import FOLDER, LIMIT, PEERS
from webapp.redis.private import find_server

RESULTS = Path(__file__).with_name("results")


@dataclass
class Figure:
    scenario: str
    subject: str
    measure: str
    value: float
    unit: str
    under: float | None = None
    at_least: float | None = None
    times_best_peer: float | None = None  # a target for the ratio, which gets a row of its own

    @property
    def row(self):
        return f"{self.scenario}: {self.measure} ({self.unit})"

    @property
    def target(self):
        if self.under is not None:
            return f"< {self.under:,g}"
        return "" if self.at_least is None else f">= {round(self.at_least, 2):,g}"

    @property
    def missed(self):
        too_high = self.under is not None and self.value >= self.under
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self):
        digits = 0 if self.value >= 100 or isinstance(self.value, int) else 1 if self.value >= 10 else 2
        return ("never" if math.isinf(self.value) else f"{self.value:,.{digits}f}") + "!" * self.missed


class Report:
    def __init__(self, seed, scale):
        self.began = datetime.now(UTC)
        self.setting = {"seed": seed, "scale": scale, "load at start": round(os.getloadavg()[0], 2)}
        self.machine = _hardware() | _versions()
        self.failures = []
        self._measured = []

    def add(self, *facts, **target):
        self._measured.append(figure := Figure(*facts, **target))
        print(f"  {figure.row}: {figure}", file=sys.stderr)

    def fail(self, scenario, subject, error):
        self.failures.append(f"FAILED {scenario} on {subject}: {error!r:.300}")

    def figures(self):
        for ours in self._measured:
            yield ours
            rivals = [
                f.value for f in self._measured if f.row == ours.row and f.subject in PEERS.keys() - {LIMIT}
            ]
            if ours.times_best_peer and any(rivals):
                ratio = ours.value / max(rivals)
                yield Figure(
                    ours.scenario,
                    ours.subject,
                    f"{ours.measure}, against the best peer",
                    ratio,
                    "times",
                    at_least=ours.times_best_peer,
                )

    def table(self):
        figures = list(self.figures())
        subjects = [each for each in (*DATABASES, *PEERS) if any(f.subject == each for f in figures)]
        rows = {}
        for figure in figures:
            rows.setdefault(figure.row, {"target": figure.target})[figure.subject] = str(figure)
        columns = ["target", *subjects]
        width = max(map(len, rows), default=0)
        lines = [
            name.ljust(width) + "".join(cells.get(column, "").rjust(12) for column in columns).rstrip()
            for name, cells in {"": dict(zip(columns, columns, strict=True)), **rows}.items()
        ]
        facts = [
            ", ".join(f"{name} {value}" for name, value in each.items())
            for each in (self.machine, self.setting)
        ]
        return "\n".join([*lines, "", "! marks a missed target.", *facts, *self.failures])

    def save(self):
        RESULTS.mkdir(exist_ok=True)
        file = RESULTS / f"{self.began:%Y%m%d-%H%M%S}.json"
        figures = [asdict(f) | {"value": None if math.isinf(f.value) else f.value} for f in self.figures()]
        whole = {**self.setting, "machine": self.machine, "figures": figures, "failures": self.failures}
        file.write_text(json.dumps(whole, indent=1))
        return file


def _hardware():
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return {
        "CPU": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory GB": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "Linux": platform.release(),
    }


def _versions():
    found = {
        "Orderwatch": version("orderwatch"),
        "Python": platform.python_version(),
        "SQLite": sqlite3.sqlite_version,
    }
    found |= {name: version(name) for name in ("flask", "gevent", "gunicorn", "sqlalchemy", "psycopg")}
    postgres = max(glob("/usr/lib/postgresql/*/bin/postgres"), default="postgres")
    for name, program in {
        "PostgreSQL": postgres,
        "Redis": find_server() or "redis-server",
        "Node": "node",
    }.items():
        with suppress(FileNotFoundError):
            found[name] = re.search(
                r"\d+\.[\d.]+", subprocess.check_output([program, "--version"], text=True)
            )[0]
    found["APScheduler"] = re.search(r"APScheduler==(\S+)", (FOLDER / "requirements.txt").read_text())[1]
    found["BullMQ"] = json.loads((FOLDER / "package.json").read_text())["dependencies"]["bullmq"]
    return found
