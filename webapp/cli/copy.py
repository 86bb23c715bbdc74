from contextlib import closing

import click
from pydantic import ValidationError

from webapp.cli.store import tell, unserved
from webapp.runtime.services import open_database
from webapp.settings import Settings, load_settings
from webapp.store.copying import copy_store
from webapp.store.database import Database
from webapp.store.migrate import migrate


@click.command()
@click.option("--to", "url", required=True, metavar="URL", help="An empty PostgreSQL database.")
def copy(url: str) -> None:
    """Copy the SQLite database to PostgreSQL, and check every row. Stop the server first."""
    with closing(_target(url)) as target, closing(open_database(load_settings())) as source:
        if source.file is None:
            raise click.ClickException(
                "This copies from SQLite, but ORDERWATCH_DATABASE_URL names PostgreSQL."
            )
        if not source.file.exists():
            raise click.ClickException(f"There is no database at {source.file}. Check ORDERWATCH_DATA_DIR.")
        with unserved(source):
            migrate(source, tell)
            rows = copy_store(source, target, tell)
    tell(f"Copied and checked {rows:,} rows. Set ORDERWATCH_DATABASE_URL to it, and start the server.")


def _target(url: str) -> Database:
    try:
        address = Settings(database_url=url.strip()).database
    except ValidationError:
        address = ""
    if not address.startswith("postgresql"):
        raise click.ClickException("--to: expected postgresql://user:password@host/database")
    return Database(address)
