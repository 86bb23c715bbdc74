"""`orderwatch serve` on 2,000,000 orders that release 0.1.0's own code stored. Times run from the command.

One order is due as the command starts. The store notes no earlier instance, so no grace is added to its wait.
"""

import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.databases import Reader
from benchmarks.deadlines import SECOND, now
from tests.support.api import Api
from tests.support.processes import Instance
from tests.support.waiting import eventually

PATIENCE_SECONDS = 1_800
PLAIN_ORDER = "SELECT id FROM orders WHERE status = 'pending' AND NOT has_records LIMIT 1"


def run(lab):
    with (
        lab.released_store("mixed_2m") as (url, key),
        closing(Reader(url)) as reader,
        tempfile.TemporaryDirectory(prefix="orderwatch-bench-") as folder,
    ):
        stored, due = reader.value("SELECT count(*) FROM orders"), reader.value(PLAIN_ORDER)
        instance, began = Instance(Path(folder), database_url=url), now()
        reader.connection.execute(
            f"UPDATE orders SET deadline = {began}, close_due_at = {began} WHERE id = {due}"
        )
        instance.start(wait=False)
        try:
            eventually(instance.is_ready, within=PATIENCE_SECONDS, every=0.05)
            api = Api(instance.url, key)
            api.place()
            taken_at = now()
            closed_at = eventually(lambda: reader.value(f"SELECT closed_at FROM orders WHERE id = {due}"))
            assert sum(api.stats()["orders"].values()) == stored + 1, "the counts changed"
        finally:
            instance.kill()
        assert "Upgrading the database, step 1" in instance.log.read_text(), "no progress was shown"
    lab.record("a new order waits", (taken_at - began) / SECOND, "s")
    lab.record("a due order waits", (closed_at - began) / SECOND, "s")
