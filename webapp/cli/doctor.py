import logging
from itertools import chain

import click

from webapp.doctor import database, providers, redis
from webapp.doctor.findings import Verdict
from webapp.logs import printable
from webapp.settings import load_settings

COLOURS = {Verdict.OK: "green", Verdict.NOTE: "yellow", Verdict.FAULT: "red"}


@click.command()
def doctor() -> None:
    """Check the set-up and the stored data. Exits 1 on a fault."""
    settings, faults = load_settings(), 0
    logging.disable(logging.WARNING)  # the findings say the same
    click.get_current_context().call_on_close(lambda: logging.disable(logging.NOTSET))
    for verdict, text, remedy in chain(*(part.examine(settings) for part in (database, redis, providers))):
        click.echo(f"{click.style(f'{verdict:5}', COLOURS[verdict])}  {printable(text)}")
        if remedy:
            click.echo(f"       Remedy: {remedy}")
        faults += verdict is Verdict.FAULT
    click.echo(f"Faults found: {faults}." if faults else "All is well.")
    raise SystemExit(1 if faults else 0)
