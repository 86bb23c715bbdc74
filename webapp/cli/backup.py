import os
from datetime import UTC, datetime
from pathlib import Path

import click

from webapp.runtime.services import open_database
from webapp.settings import load_settings
from webapp.store import backup as copies
from webapp.store.database import Database
from webapp.store.serving_lock import AlreadyServed, claim_for_serving


@click.command()
@click.argument("target", default=".", type=click.Path(path_type=Path))
def backup(target: Path) -> None:
    """Copy the SQLite database, even while it is served, to a new file or into a folder. Prints the path."""
    _, file = _sqlite()
    if not file.exists():
        raise click.ClickException(f"There is no database at {file}. Check ORDERWATCH_DATA_DIR.")
    if target.is_dir():
        target /= f"orderwatch-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
    target.parent.mkdir(parents=True, exist_ok=True)
    copies.back_up(file, target)
    click.echo(target)


@click.command()
@click.argument("source", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Replace existing data without asking.")
def restore(source: Path, yes: bool) -> None:
    """Replace the SQLite database with a backup. Stop the server first."""
    database, file = _sqlite()
    if file.exists() and not yes:
        click.confirm(f"Replace everything in {file}?", abort=True, err=True)
    try:
        claim = claim_for_serving(database)
    except AlreadyServed:
        raise click.ClickException("The database is being served. Stop the server first.") from None
    try:
        copies.restore(source, file)
    finally:
        if claim is not None:
            os.close(claim)
    click.echo(f"Restored {file}.", err=True)


def _sqlite() -> tuple[Database, Path]:
    database = open_database(load_settings())
    if database.file is None:
        raise click.ClickException("This is for SQLite. With PostgreSQL, use pg_dump and pg_restore.")
    return database, database.file
