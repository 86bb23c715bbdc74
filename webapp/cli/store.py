import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from webapp.orders.model import Actor
from webapp.runtime.services import open_database
from webapp.settings import load_settings
from webapp.store.database import Database
from webapp.store.migrate import migrate
from webapp.store.serving_lock import AlreadyServed, claim_for_serving

COMMAND_LINE = Actor("system:cli")


def tell(line: str) -> None:
    click.echo(line, err=True)


@contextmanager
def configured_database() -> Iterator[Database]:
    """Migrated, so that commands work before the first `serve`."""
    database = open_database(load_settings())
    try:
        migrate(database, tell)
        yield database
    finally:
        database.close()


@contextmanager
def unserved(database: Database) -> Iterator[None]:
    """No server starts on a SQLite file meanwhile."""
    try:
        claim = claim_for_serving(database)
    except AlreadyServed:
        raise click.ClickException("The database is being served. Stop the server first.") from None
    try:
        yield
    finally:
        if claim is not None:
            os.close(claim)
