import sys

import click

from webapp.cli.store import COMMAND_LINE, configured_database
from webapp.doctor.provider_steps import Outcome, ProviderSteps, Result
from webapp.logs import printable
from webapp.providers.accounts import connect
from webapp.runtime.accounts import find_account
from webapp.settings import load_settings

COLOURS = {Result.PASSED: "green", Result.NOT_DONE: "yellow", Result.FAILED: "red"}


@click.group()
def provider() -> None:
    """The accounts at payment providers."""


@provider.command("test")
@click.argument("account")
@click.option("--query", multiple=True, metavar="REFERENCE", help="Any payment. It is only asked about.")
@click.option("--close", multiple=True, metavar="REFERENCE", help="An unpaid payment, to be closed.")
@click.option("--refund", multiple=True, metavar="REFERENCE", help="A paid one, to be refunded in full.")
def test_provider(
    account: str, query: tuple[str, ...], close: tuple[str, ...], refund: tuple[str, ...]
) -> None:
    """Query, close and refund payments of your own, which no order has. It asks before each change.

    Exits 0 if all passed, 1 if the provider failed a step, and 3 if one was not done or is still under way.
    """
    given = {"query": query, "close": close, "refund": refund}
    wanted = [(step, each.strip()) for step, references in given.items() for each in references]
    if not wanted:
        raise click.UsageError("Give --query, --close or --refund, with a payment's reference.")
    settings = load_settings()
    chosen, name = find_account(settings.providers, account), account.strip().lower()
    adapter = connect(chosen)
    for step, reference in wanted:
        if fault := adapter.reference_fault(reference):
            raise click.BadParameter(fault, param_hint=f"--{step}")
    outcomes = []
    with configured_database() as database:
        click.echo(
            f"Account {name}: {chosen.kind}, at {chosen.url}. Unless it is a sandbox, its money is real."
        )
        click.echo(f"Orders are looked for in {printable(str(database.file or 'PostgreSQL'))}.")
        steps = ProviderSteps(settings, database, COMMAND_LINE, name, adapter, _say, _agrees)
        for step, reference in wanted:
            click.echo(f"\n--{step} {printable(reference)}")
            outcomes.append((f"{step} {reference}", steps.run(step, reference)))
    _sum_up(outcomes)


def _say(line: str) -> None:
    click.echo(f"  {printable(line)}")


def _agrees(question: str) -> bool:
    """Not `click.confirm`, which ends the run without its summary when there is no input."""
    click.echo(f"  {printable(question)} [y/N] ", nl=False)
    typed = sys.stdin.buffer.readline() if sys.stdin else b""
    agreed = typed.strip().lower() in (b"y", b"yes")
    if not (typed and sys.stdin.isatty()):
        click.echo("yes" if agreed else "no")
    return agreed


def _sum_up(outcomes: list[tuple[str, Outcome]]) -> None:
    click.echo("\nSummary")
    for step, (result, text) in outcomes:
        click.echo(f"{click.style(f'{result:8}', COLOURS[result])}  {printable(f'{step}: {text}')}")
    results = {outcome.result for _, outcome in outcomes}
    raise SystemExit(1 if Result.FAILED in results else 3 if Result.NOT_DONE in results else 0)
