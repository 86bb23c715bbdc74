import json
from contextlib import closing

import pytest
from sqlalchemy import select

from webapp.store.database import Database
from webapp.store.migrate import migrate
from webapp.store.sets import MANY_ROWS, ROWS_A_STATEMENT, insert_rows, update_rows
from webapp.store.tables.orders import events, holds, stock

ALIKE = {"order_id": None, "type": "null", "at": 2**62, "actor": 'a "b" \\ 雷', "by_staff": True}


@pytest.mark.parametrize("count", [1, MANY_ROWS, 2 * ROWS_A_STATEMENT + 1])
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


def test_writes_that_go_together_act_as_if_sent_in_turn(database_url):
    def write(tx):
        with tx.together():
            insert_rows(tx, stock, [{"sku": "a", "on_hand": 1, "held": 0}])
            insert_rows(tx, holds, [{"order_id": 1, "sku": "b", "quantity": 2}])
            update_rows(tx, stock, [{"sku": "a", "on_hand": 3}])
            assert tx.execute(select(stock)).all() == [("a", 3, 0)]
            update_rows(tx, stock, [{"sku": "a", "held": 1}])

    with closing(Database(database_url)) as database:
        migrate(database)
        database.write(write)
        with database.read() as tx:
            assert [tx.execute(select(table)).all() for table in (stock, holds)] == [
                [("a", 3, 1)],
                [(1, "b", 2)],
            ]
