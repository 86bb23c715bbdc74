import json
from contextlib import closing

import pytest
from sqlalchemy import select

from webapp.store.database import Database
from webapp.store.migrate import migrate
from webapp.store.sets import MANY_ROWS, insert_rows, update_rows
from webapp.store.tables.orders import events

ALIKE = {"order_id": None, "type": "null", "at": 2**62, "actor": 'a "b" \\ 雷', "by_staff": True}


@pytest.mark.parametrize("count", [1, MANY_ROWS])
def test_rows_are_stored_as_given_whichever_columns_are_alike(database_url, count):
    rows = [ALIKE | {"status": None, "details": {"n": [True, 1, 1.0][n % 3]}} for n in range(count)]
    rows[-1]["status"] = "the odd one"
    changes = [{"type": "changed", "id": n + 1, "by_staff": n % 2 == 1} for n in range(count)]

    def stored(tx):
        found = tx.execute(select(*(events.c[name] for name in rows[0])).order_by(events.c.id))
        return json.dumps([row._asdict() for row in found])  # in which true, 1 and 1.0 differ

    with closing(Database(database_url)) as database:
        migrate(database)
        database.write(lambda tx: insert_rows(tx, events, rows))
        assert database.write(stored) == json.dumps(rows)

        database.write(lambda tx: update_rows(tx, events, changes))
        changed = [row | {"type": "changed", "by_staff": n % 2 == 1} for n, row in enumerate(rows)]
        assert database.write(stored) == json.dumps(changed)
