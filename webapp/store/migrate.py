import logging
import time
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from webapp.store.database import Database, Transaction
from webapp.store.progress import Say

log = logging.getLogger(__name__)

MIGRATIONS = Path(__file__).with_name("migrations")
ONE_MIGRATION_AT_A_TIME = text(
    "SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;"
    "SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on;"
    "SELECT pg_advisory_xact_lock(hashtext('orderwatch migrations'))"
)


class NewerSchema(Exception):
    """The data was written by a later release."""


def alembic_config(tx: Transaction, say: Say = log.debug, *, is_new: bool = False) -> Config:
    config = Config(attributes={"connection": tx.connection, "say": say, "is_new": is_new})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def migrate(database: Database, say: Say = log.info) -> None:
    """Bring the schema up to date in one transaction; instances that start together take turns."""
    if database.file and not database.file.exists():
        database.file.touch(0o600)  # it will hold secrets, and its folder may be open to all
    database.write(lambda tx: upgrade(tx, say), seconds=None)


def versions(tx: Transaction) -> tuple[str | None, str]:
    """The schema that is stored, if any, and the one that this release needs."""
    stored = MigrationContext.configure(tx.connection).get_current_revision()
    known = [script.revision for script in ScriptDirectory.from_config(alembic_config(tx)).walk_revisions()]
    if stored and stored not in known:
        raise NewerSchema(
            f"The database has schema version {stored}, from a later release. Upgrade Orderwatch."
        )
    return stored, known[0]


def upgrade(tx: Transaction, say: Say) -> None:
    if tx.on_postgres:
        tx.execute(ONE_MIGRATION_AT_A_TIME)
    stored, needed = versions(tx)
    if stored is None:  # a new store is made in a moment
        command.upgrade(alembic_config(tx, is_new=True), needed)
    elif stored != needed:
        _upgrade_step_by_step(alembic_config(tx, say), stored, say)


def _upgrade_step_by_step(config: Config, stored: str, say: Say) -> None:
    began = time.monotonic()
    steps = list(ScriptDirectory.from_config(config).iterate_revisions("head", stored))[::-1]
    for place, step in enumerate(steps, 1):
        say(f"Upgrading the database, step {place} of {len(steps)}: {step.doc}")
        command.upgrade(config, step.revision)
    say(f"Upgraded the database in {time.monotonic() - began:.0f} s")
