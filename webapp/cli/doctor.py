import logging
from itertools import chain

import click

from webapp.cli.findings import report
from webapp.doctor import connections, database, providers, redis, table
from webapp.settings import load_settings


@click.command()
def doctor() -> None:
    """Check the set-up and the stored data. Exits 1 on a fault."""
    settings = load_settings()
    logging.disable(logging.WARNING)  # the findings say the same
    click.get_current_context().call_on_close(lambda: logging.disable(logging.NOTSET))
    parts = (part.examine(settings) for part in (database, redis, providers))
    report(chain(connections.examine_authorities(), *parts, table.examine_briefly(settings)))
