import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.processes import environment
from tests.support.programs import free_port, require
from tests.support.waiting import eventually
from webapp.console.words.events import SENTENCES
from webapp.webhooks.event_types import EVENT_TYPES

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def test_the_examples_for_connecting_a_shop_work_as_printed(tmp_path):
    require("curl", "curl")
    ports = {"8000": str(free_port()), "9000": str(free_port())}
    page = re.sub(r"\b[89]000\b", lambda port: ports[port[0]], (DOCS / "connect.md").read_text())
    (tmp_path / "shop.py").write_text(*blocks(page, "python"))
    variables = environment() | {"no_proxy": "127.0.0.1"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    output = tmp_path / "output"

    with output.open("a") as log:
        command = ["sh", "-ec", "".join(blocks(page, "sh"))]
        shell = subprocess.Popen(
            command, cwd=tmp_path, env=variables, stdout=log, stderr=log, start_new_session=True
        )
    try:
        assert shell.wait(120) == 0, output.read_text()
        printed = "".join(blocks(page, "text")).splitlines()
        eventually(lambda: all(line in output.read_text() for line in printed), 60)
    finally:
        os.killpg(shell.pid, signal.SIGKILL)

    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        statuses = dict(shop.execute("SELECT number, status FROM orders"))
    assert statuses == {"0998": "cancelled", "0999": "unpaid", "1001": "cancelled", "1002": "paid"}
    assert "order.closed 1002: paid" not in output.read_text()
    assert '"type":"order.created"' in output.read_text()


def test_every_event_type_is_documented_and_can_be_asked_for():
    documented = re.findall(r"^\| `(\w+\.\w+)` \|", (DOCS / "webhooks.md").read_text(), re.MULTILINE)

    assert documented == list(EVENT_TYPES)
    assert set(EVENT_TYPES) == set(SENTENCES)
