from contextlib import closing

import gevent
import pytest
from gevent.monkey import get_original
from sqlalchemy import func, select

from tests.support.waiting import eventually
from webapp.store.database import Database, DatabaseUnavailable
from webapp.store.long_reads import long_read


@pytest.fixture
def database(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/store.db")) as opened:
        yield opened


class SlowRead:
    """A statement that lasts until `gate` is released, and then gives True."""

    def __init__(self, database):
        self.gate, self.began = get_original("_thread", "allocate_lock")(), False
        self.gate.acquire()
        self.reading = gevent.spawn(self._read, database)
        eventually(lambda: self.began)

    def _read(self, database):
        with database.read() as tx:
            tx.connection.connection.create_function("slow", 0, self._wait)
            return tx.execute(long_read(select(func.slow()))).scalar()

    def _wait(self):
        self.began = True
        return self.gate.acquire(timeout=20)


def test_others_run_during_a_long_read(database):
    slow = SlowRead(database)
    slow.gate.release()
    assert slow.reading.get(timeout=30)


def test_a_killed_reader_keeps_its_connection_until_the_statement_has_ended(database):
    slow = SlowRead(database)
    slow.reading.kill(timeout=0.05)
    ended_early = slow.reading.ready()
    slow.gate.release()
    slow.reading.join(30)
    assert (ended_early, slow.reading.ready()) == (False, True)


def test_a_long_read_fails_as_any_other_does(database, capfd):
    with pytest.raises(DatabaseUnavailable, match="no such function"), database.read() as tx:
        tx.execute(long_read(select(func.unknown())))
    assert "Traceback" not in capfd.readouterr().err
