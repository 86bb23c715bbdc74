import click

from webapp.cli.serve import host_option, port_option
from webapp.serving import server


@click.command()
@host_option
@port_option
def demo(host: str, port: int) -> None:
    """Serve a simulated shop on throwaway data, with a guided tour. No setting applies."""
    from webapp.demo.host import run  # no other command loads the demo

    server.check_port(host, port)
    run(host, port, _announce)


def _announce(url: str, api_key: str) -> None:
    click.echo(f"The Orderwatch demo is ready: open {url}")
    click.echo(f"To try the API at {url}/docs, use the key {api_key}")
    click.echo("Anyone who can reach it can sign in as admin. Ctrl-C stops it and deletes its data.")
