import sys

import click

from webapp.access import keys, users
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.cli.store import COMMAND_LINE, configured_database
from webapp.clock import Instant, to_datetime

peoples_role = click.Choice([role.value for role in PEOPLES_ROLES], case_sensitive=False)
password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


@click.group()
def user() -> None:
    """People who sign in to the console."""


@user.command("add")
@click.argument("name")
@click.option("--role", required=True, type=peoples_role)
@password_option
def add_user(name: str, role: str, password_stdin: bool) -> None:
    """Add a person."""
    password_hash = _ask_password(password_stdin)
    with configured_database() as database:
        database.write(lambda tx: users.add(tx, COMMAND_LINE, name, Role(role), password_hash))
    click.echo(f"Added {name} as {role}.", err=True)


@user.command("password")
@click.argument("name")
@password_option
def reset_password(name: str, password_stdin: bool) -> None:
    """Reset a person's password."""
    password_hash = _ask_password(password_stdin)
    with configured_database() as database:
        database.write(lambda tx: users.set_password(tx, COMMAND_LINE, name, password_hash))
    click.echo(f"Set a new password for {name}.", err=True)


@user.command("role")
@click.argument("name")
@click.argument("role", type=peoples_role)
def set_role(name: str, role: str) -> None:
    """Change a person's role."""
    with configured_database() as database:
        database.write(lambda tx: users.set_role(tx, COMMAND_LINE, name, Role(role)))
    click.echo(f"{name} is now {role}.", err=True)


@user.command("remove")
@click.argument("name")
def remove_user(name: str) -> None:
    """Remove a person, and sign them out everywhere."""
    with configured_database() as database:
        database.write(lambda tx: users.remove(tx, COMMAND_LINE, name))
    click.echo(f"Removed {name}.", err=True)


@user.command("list")
def list_users() -> None:
    """List people, in columns divided by tabs."""
    with configured_database() as database, database.read() as tx:
        everyone = users.everyone(tx)
    click.echo("NAME\tROLE\tADDED")
    for member in everyone:
        click.echo(f"{member.name}\t{member.role}\t{_time(member.created_at)}")


def _time(instant: Instant | None) -> str:
    return f"{to_datetime(instant):%Y-%m-%dT%H:%M:%SZ}" if instant else "-"


def _ask_password(from_stdin: bool) -> str:
    if from_stdin:
        return users.hash_password(_piped_password())
    return users.hash_password(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


def _piped_password() -> str:
    """A byte order mark, or the NULs of UTF-16, would make a password that nobody can type."""
    line = sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace")
    if "\0" in line or "\N{REPLACEMENT CHARACTER}" in line:
        raise click.ClickException("password: send it as UTF-8.")
    return line.rstrip("\r\n")


@click.group()
def key() -> None:
    """API keys."""


@key.command("add")
@click.argument("name")
@click.option(
    "--role",
    default="shop",
    show_default=True,
    type=click.Choice([role.value for role in Role], case_sensitive=False),
)
def add_key(name: str, role: str) -> None:
    """Add a key and print it. It cannot be shown again."""
    with configured_database() as database:
        click.echo(database.write(lambda tx: keys.add(tx, COMMAND_LINE, name, Role(role))))


@key.command("list")
def list_keys() -> None:
    """List keys, in columns divided by tabs."""
    with configured_database() as database, database.read() as tx:
        found = keys.every_key(tx)
    click.echo("ID\tNAME\tROLE\tENDS\tADDED\tREVOKED")
    for id, name, role, hint, created_at, revoked_at in found:
        click.echo(f"{id}\t{name}\t{role}\t{hint}\t{_time(created_at)}\t{_time(revoked_at)}")


@key.command("revoke")
@click.argument("name_or_id")
def revoke_key(name_or_id: str) -> None:
    """Revoke a key. It stops working within a second."""
    with configured_database() as database:
        with database.read() as tx:
            found = keys.find(tx, name_or_id)
        database.write(lambda tx: keys.revoke(tx, COMMAND_LINE, found.id))
    click.echo(f"Revoked {found.name}, which ends in {found.hint}.", err=True)
