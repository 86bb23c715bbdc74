"""`make migration`: draft the next revision from what webapp/store/tables has and the migrations lack."""

import sys
import warnings
from contextlib import closing
from tempfile import TemporaryDirectory

from alembic import command

from webapp.store.database import Database, Transaction
from webapp.store.migrate import alembic_config, migrate, versions


def draft(message: str) -> None:
    """The comparison is with a throwaway database, so no real data is opened."""

    # SQLite cannot describe an index on an expression. test_migrations.py compares those.
    warnings.filterwarnings("ignore", ".*expression-based index")

    def compare(tx: Transaction) -> None:
        _, latest = versions(tx)
        command.revision(alembic_config(tx), message, autogenerate=True, rev_id=f"{int(latest) + 1:04}")

    with TemporaryDirectory() as folder, closing(Database(f"sqlite:///{folder}/scratch.db")) as database:
        migrate(database)
        database.write(compare, seconds=None)


if __name__ == "__main__":
    draft(" ".join(sys.argv[1:]) or sys.exit('Name the change: make migration NAME="Add coupons"'))
