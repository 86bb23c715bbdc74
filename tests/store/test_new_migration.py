import shutil
from contextlib import closing

import pytest
from sqlalchemy import Column, Table, inspect

from webapp.store import migrate as migrating
from webapp.store.database import Database
from webapp.store.new_migration import draft
from webapp.store.tables.base import Key, Serial, metadata, partial_index


@pytest.fixture
def versions(tmp_path, monkeypatch):
    monkeypatch.setattr(migrating, "MIGRATIONS", shutil.copytree(migrating.MIGRATIONS, tmp_path / "copy"))
    return tmp_path / "copy" / "versions"


@pytest.fixture
def coupons():
    table = Table("coupons", metadata, Column("id", Serial, primary_key=True), Column("code", Key))
    partial_index("coupons_with_a_code", table.c.code, where=table.c.code.is_not(None))
    yield
    metadata.remove(table)


def test_a_drafted_migration_holds_only_the_change_and_runs(versions, coupons, database_url):
    draft("Add coupons")

    (drafted,) = versions.glob("[0-9][0-9][0-9][0-9]_add_coupons.py")
    steps = [line for line in drafted.read_text().splitlines() if line.startswith("    op.")]
    assert len(steps) == 2 and all("coupons" in step for step in steps)
    with closing(Database(database_url)) as database:
        migrating.migrate(database)
        assert database.write(lambda tx: inspect(tx.connection).has_table("coupons"))
