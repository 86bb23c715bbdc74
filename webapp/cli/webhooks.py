import click

from webapp.cli.shop import confirm_going_live
from webapp.cli.store import COMMAND_LINE, configured_database
from webapp.clock import HOUR, rfc3339
from webapp.limits import LARGEST_ID
from webapp.webhooks import client, endpoints
from webapp.webhooks.endpoints import Endpoint

endpoint_argument = click.argument("id", type=click.IntRange(1, LARGEST_ID))


@click.group()
def webhook() -> None:
    """The shop's URLs that receive events."""


@webhook.command("add")
@click.argument("url")
@click.option(
    "--event", "types", multiple=True, metavar="TYPE", help="Only this type, such as order.closed or order.*"
)
@click.option(
    "--ask", is_flag=True, help="Also ask it before each close, so that the shop has the last word."
)
@click.option("--name", default="", help="What the console, alerts and the audit log call it.")
def add_endpoint(url: str, types: tuple[str, ...], ask: bool, name: str) -> None:
    """Add an endpoint for later events, and print its signing secret."""
    with configured_database() as database:
        if ask:
            confirm_going_live(database)
        click.echo(database.write(lambda tx: endpoints.add(tx, COMMAND_LINE, url, types, ask, name)).secret)


@webhook.command("edit")
@endpoint_argument
@click.option("--url", help="Its backlog goes there too.")
@click.option("--event", "types", multiple=True, metavar="TYPE", help="In place of its types; '*' for all.")
@click.option("--name", help="An empty one takes its name away.")
def edit_endpoint(id: int, url: str | None, types: tuple[str, ...], name: str | None) -> None:
    """Change an endpoint. It keeps its secret and its backlog."""
    if url is None and name is None and not types:
        raise click.UsageError("Give --url, --event or --name.")
    with configured_database() as database:
        database.write(lambda tx: endpoints.edit(tx, COMMAND_LINE, id, url, types or None, name))
    click.echo(f"Saved endpoint {id}.", err=True)


@webhook.command("ask")
@endpoint_argument
@click.option("--off", is_flag=True, help="Stop asking it. Orders then close without the shop's word.")
def ask_endpoint(id: int, off: bool) -> None:
    """Ask an existing endpoint before each close."""
    with configured_database() as database:
        if not off:
            confirm_going_live(database)
        database.write(lambda tx: endpoints.set_asking(tx, COMMAND_LINE, id, not off))
    click.echo(f"Endpoint {id} is {'not ' if off else ''}asked before each close.", err=True)


@webhook.command("list")
def list_endpoints() -> None:
    """Print each endpoint's id, URL, event types, state, `asks` if it is asked, and name."""
    with configured_database() as database, database.read() as tx:
        for endpoint in endpoints.in_use(tx):
            types = ",".join(endpoint.event_types) or "*"
            last = f"\t{'asks' if endpoint.asks else ''}\t{endpoint.name or ''}".rstrip()
            click.echo(f"{endpoint.id}\t{endpoint.url}\t{types}\t{_state(endpoint)}{last}")


def _state(endpoint: Endpoint) -> str:
    since = endpoint.disabled_at or endpoint.failing_since
    if since is None:
        return "ok"
    return (
        f"{'disabled' if endpoint.disabled_at else 'failing'} since {rfc3339(since)}: {endpoint.last_error}"
    )


@webhook.command("remove")
@endpoint_argument
def remove_endpoint(id: int) -> None:
    """Remove an endpoint, with its backlog and its log."""
    with configured_database() as database:
        with database.read() as tx:
            was_asked = endpoints.get(tx, id).asks
        database.write(lambda tx: endpoints.remove(tx, COMMAND_LINE, id))
    warning = " It was the one that is asked: orders now close without the shop's word." if was_asked else ""
    click.echo(f"Removed endpoint {id}.{warning}", err=True)


@webhook.command("rotate")
@endpoint_argument
@click.option(
    "--overlap-hours",
    default=endpoints.SECRET_OVERLAP // HOUR,
    show_default=True,
    type=click.IntRange(0, 30 * 24),
    help="How long deliveries are also signed with the old secret.",
)
def rotate_secret(id: int, overlap_hours: int) -> None:
    """Give an endpoint a new signing secret, and print it."""
    with configured_database() as database:
        click.echo(database.write(lambda tx: endpoints.rotate(tx, COMMAND_LINE, id, overlap_hours * HOUR)))


@webhook.command("enable")
@endpoint_argument
def enable_endpoint(id: int) -> None:
    """Deliver again to an endpoint that answered 410, starting with its backlog."""
    with configured_database() as database:
        database.write(lambda tx: endpoints.enable(tx, COMMAND_LINE, id))
    click.echo(f"Enabled endpoint {id}.", err=True)


@webhook.command("test")
@endpoint_argument
def test_endpoint(id: int) -> None:
    """Send a webhook.test event now. Exits 1 unless the endpoint answers 2xx."""
    with configured_database() as database:
        result = client.send_test(database, COMMAND_LINE, id)
    if result.error:
        raise click.ClickException(f"The test event was not delivered: {result.error}")
    click.echo(f"Delivered: HTTP {result.status}.", err=True)
