import click

from webapp.cli.findings import report
from webapp.cli.store import configured_database
from webapp.doctor.shop import as_finding
from webapp.shop import check
from webapp.webhooks import endpoints


@click.group()
def shop() -> None:
    """The shop that is asked before each close."""


@shop.command("check")
def check_shop() -> None:
    """Prove the asking endpoint, without touching a real order. Exits 1 on a fault."""
    with configured_database() as database, database.read() as tx:
        endpoint = endpoints.asking(tx)
    report(map(as_finding, check.examine(endpoint)))
