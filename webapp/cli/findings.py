from collections.abc import Iterable
from typing import NoReturn

import click

from webapp.doctor.findings import Finding, Verdict
from webapp.logs import printable

COLOURS = {Verdict.OK: "green", Verdict.NOTE: "yellow", Verdict.FAULT: "red"}


def report(findings: Iterable[Finding]) -> NoReturn:
    """Print each as it comes, and exit 1 if any is a fault."""
    faults = 0
    for verdict, text, remedy in findings:
        click.echo(f"{click.style(f'{verdict:5}', COLOURS[verdict])}  {printable(text)}")
        if remedy:
            click.echo(f"       Remedy: {remedy}")
        faults += verdict is Verdict.FAULT
    click.echo(f"Faults found: {faults}." if faults else "All is well.")
    raise SystemExit(1 if faults else 0)
