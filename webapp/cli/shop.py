import sys
from collections.abc import Iterator
from itertools import chain

import click

from webapp.cli.findings import report
from webapp.cli.store import configured_database
from webapp.currencies import in_major_units
from webapp.doctor import table
from webapp.doctor.findings import Finding
from webapp.doctor.shop import WATCHING, as_finding
from webapp.logs import printable
from webapp.queries.trial import Trial
from webapp.runtime.services import watch_of
from webapp.settings import load_settings
from webapp.shop import check
from webapp.store.database import Database
from webapp.webhooks import endpoints
from webapp.webhooks.endpoints import Endpoint

ORDERS_NAMED = 10


@click.group()
def shop() -> None:
    """The shop that is asked before each close, and whose table is followed."""


@shop.command("check")
def check_shop() -> None:
    """Prove the query and the asking endpoint, without changing a real order. Exits 1 on a fault."""
    settings = load_settings()
    with configured_database() as database, database.read() as tx:
        endpoint, watching = endpoints.asking(tx), watch_of(settings).applies(tx)
    report(chain(table.examine(settings), _examine(endpoint, watching)))


def _examine(endpoint: Endpoint | None, watching: bool) -> Iterator[Finding]:
    if endpoint or not watching:
        yield from map(as_finding, check.examine(endpoint))
    if watching:
        yield WATCHING


def confirm_going_live(database: Database) -> None:
    """Before an endpoint is asked, where only that is missing. A script is told, and a person is asked."""
    watch = watch_of(load_settings())
    with database.read() as tx:
        if watch.by_setting or not watch.applies(tx):
            return
        overdue = Trial(tx, 0).would_close(ORDERS_NAMED)
    lines = [
        f"Asking the shop ends the watching. Overdue orders that would close at once: {overdue.count:,}."
    ]
    for line in overdue.first:
        lines.append(
            printable(f"  {line.number}  {in_major_units(line.amount, line.currency):f} {line.currency}")
        )
    click.echo("\n".join(lines + ["  …"] * (overdue.count > ORDERS_NAMED)), err=True)
    if sys.stdin.isatty():
        click.confirm("Go live?", abort=True, err=True)
