from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click

from webapp.cli.store import unserved
from webapp.runtime.services import open_database
from webapp.settings import load_settings
from webapp.store import backup as copies
from webapp.store.database import Database


@click.command()
@click.argument("typed", metavar="[TARGET]", default=".", type=click.Path())
def backup(typed: str) -> None:
    """Copy the SQLite database, even while it is served, to a new file or into a folder. Prints the path."""
    _, file = _sqlite()
    if not file.exists():
        raise click.ClickException(f"There is no database at {file}. Check ORDERWATCH_DATA_DIR.")
    target = Path(typed)
    if target.is_dir() or typed.endswith("/"):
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
    for line in _access_report(copies.access(source), file):
        click.echo(line, err=True)
    if file.exists() and not yes:
        click.confirm(f"Replace everything in {file}?", abort=True, err=True)
    with unserved(database):
        copies.restore(source, file)
    click.echo(f"Restored {file}.", err=True)


def _access_report(restored: set[copies.Access], file: Path) -> Iterator[str]:
    """Before the question, since a restore undoes revocations and changes of password."""
    try:
        present = copies.access(file)
    except copies.BackupError:  # lost or damaged, which is why it is being restored
        present = None
    yield "These keys and people work after the restore:" if restored else "The backup has no keys or people."
    for each in sorted(restored):
        returns = present is not None and each not in present
        yield f"  {each.label}{': REVOKED, REMOVED OR CHANGED since, and comes back' if returns else ''}"
    if lost := sorted({each.label for each in present or ()} - {each.label for each in restored}):
        yield "These stop working, as they came after the backup:"
        yield from (f"  {label}" for label in lost)


def _sqlite() -> tuple[Database, Path]:
    database = open_database(load_settings())
    if database.file is None:
        raise click.ClickException("This is for SQLite. With PostgreSQL, use pg_dump and pg_restore.")
    return database, database.file
