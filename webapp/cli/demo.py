import click

from webapp.cli.serve import host_option, port_option
from webapp.serving import server


@click.command()
@host_option
@port_option
@click.option(
    "--history-days",
    type=click.IntRange(1, 60),
    default=21,
    show_default=True,
    help="Days of simulated trade.",
)
@click.option(
    "--pace", type=click.FloatRange(0.25, 20), default=1, show_default=True, help="How fast the tour plays."
)
def demo(host: str, port: int, history_days: int, pace: float) -> None:
    """Serve a simulated shop on throwaway data, with a guided tour. No setting applies."""
    from webapp.demo.host import Options, run  # no other command loads the demo

    server.check_port(host, port)
    run(host, port, Options(history_days, pace), _announce)


def _announce(url: str, api_key: str) -> None:
    click.echo(f"The Orderwatch demo is ready: open {url}")
    click.echo(f"To try the API at {url}/docs, use the key {api_key}")
    click.echo("Anyone who can reach it can sign in as admin. Ctrl-C stops it and deletes its data.")
    click.echo("Its providers and its Redis fail now and then on purpose, so expect warnings below.")
