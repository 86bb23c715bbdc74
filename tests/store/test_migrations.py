import re
from contextlib import closing

import gevent
import pytest
from alembic import command
from sqlalchemy import text

from webapp.store.backup import restore
from webapp.store.database import Database
from webapp.store.migrate import NewerSchema, migrate
from webapp.store.tables.base import metadata

# Asked of the database itself: Alembic's comparison skips checks, index conditions and expressions.
POSTGRES_SCHEMA = """
    SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, collation_name, column_default)
      FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT relname || reloptions::text FROM pg_class
      WHERE relnamespace = 'public'::regnamespace AND reloptions IS NOT NULL
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
      WHERE connamespace = 'public'::regnamespace
"""
SQLITE_SCHEMA = "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"


def schema(tx):
    rows = tx.execute(text(POSTGRES_SCHEMA if tx.on_postgres else SQLITE_SCHEMA)).scalars()
    described = (row for row in rows if "alembic_version" not in row)
    return sorted(sorted(filter(None, map(str.strip, re.split(r"[,\n()]", row)))) for row in described)


def test_migrations_build_exactly_the_tables_that_the_code_declares(database_url):
    def rebuild(tx):
        metadata.drop_all(tx.connection)
        metadata.create_all(tx.connection)
        return schema(tx)

    with closing(Database(database_url)) as database:
        migrate(database)
        assert database.write(schema) == database.write(rebuild)


def test_simultaneous_first_starts_migrate_once(database_url, monkeypatch):
    upgrades, upgrade = [], command.upgrade
    monkeypatch.setattr(
        command, "upgrade", lambda *given: (upgrades.append(1), gevent.sleep(0.1), upgrade(*given))
    )
    databases = [Database(database_url) for _ in range(4)]

    gevent.joinall([gevent.spawn(migrate, each) for each in databases], raise_error=True)

    assert len(upgrades) == 1
    for each in databases:
        each.close()


def test_a_new_or_restored_sqlite_file_is_for_its_owner_alone(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/new.db")) as database:
        migrate(database)
        restore(database.file, tmp_path / "restored.db")

        for name in ("new.db", "new.db-wal", "restored.db"):
            assert (tmp_path / name).stat().st_mode & 0o077 == 0, name


def test_data_from_a_later_release_is_left_alone(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        database.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")))
        with pytest.raises(NewerSchema, match="9999"):
            migrate(database)
