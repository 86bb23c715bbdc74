import os

import click

from webapp.access import first_run
from webapp.cli.store import configured_database
from webapp.serving import server
from webapp.store.serving_lock import claim_for_serving

host_option = click.option("--host", default="127.0.0.1", show_default=True)
port_option = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))


@click.command()
@host_option
@port_option
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1), help="More need PostgreSQL.")
def serve(host: str, port: int, workers: int) -> None:
    """Migrate the database, then serve the API and the console."""
    server.check_port(host, port)
    with configured_database() as database:
        if database.file and workers > 1:
            raise click.ClickException(
                "--workers: SQLite is safe with only one. "
                "For more, set ORDERWATCH_DATABASE_URL to a PostgreSQL database."
            )
        if (claim := claim_for_serving(database)) is not None:
            os.close(claim)  # the worker takes it
        invitation = database.write(first_run.invitation_path)
    url = server.url(host, port)
    click.echo(f"Orderwatch is starting on {url}")
    if invitation:
        click.echo(f"Create the first admin at {url}{invitation}")
    server.run("webapp.app:start()", host, port, workers)
