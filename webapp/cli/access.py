import sys

import click

from webapp.access import keys, two_step, users
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.access.strength import hash_new_password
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
    password_hash = hash_new_password(_ask_password(password_stdin), name)
    with configured_database() as database:
        database.write(lambda tx: users.add(tx, COMMAND_LINE, name, Role(role), password_hash))
    click.echo(f"Added {name} as {role}.", err=True)


@user.command("password")
@click.argument("name")
@password_option
def reset_password(name: str, password_stdin: bool) -> None:
    """Reset a person's password."""
    password_hash = hash_new_password(_ask_password(password_stdin), name)
    with configured_database() as database:
        database.write(lambda tx: users.set_password(tx, COMMAND_LINE, name, password_hash))
    click.echo(f"Set a new password for {name}.", err=True)


@user.command("reset-two-step")
@click.argument("name")
def reset_two_step(name: str) -> None:
    """Forget a person's authenticator app and recovery codes."""
    with configured_database() as database:
        database.write(lambda tx: two_step.turn_off(tx, COMMAND_LINE, name))
    click.echo(f"Turned off two-step sign-in for {name}.", err=True)


@user.command("require-two-step")
@click.option("--off", is_flag=True, help="Make it optional again.")
def require_two_step(off: bool) -> None:
    """Require two-step sign-in of everyone with a password."""
    with configured_database() as database:
        database.write(lambda tx: two_step.set_required(tx, COMMAND_LINE, not off))
    click.echo(f"Two-step sign-in is {'optional' if off else 'required'}.", err=True)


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
    click.echo("NAME\tROLE\tADDED\tSIGN-IN")
    for member in everyone:
        way = "single-sign-on" if member.single_sign_on else "two-step" if member.two_step else "password"
        click.echo(f"{member.name}\t{member.role}\t{_time(member.created_at)}\t{way}")


def _time(instant: Instant | None) -> str:
    return f"{to_datetime(instant):%Y-%m-%dT%H:%M:%SZ}" if instant else "-"


def _ask_password(from_stdin: bool) -> str:
    if from_stdin:
        return _piped_password()
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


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
    click.echo("ID\tNAME\tROLE\tENDS\tADDED\tREVOKED\tUSED")
    for id, name, role, hint, *times in found:
        click.echo("\t".join([str(id), name, role, hint, *map(_time, times)]))


@key.command("revoke")
@click.argument("name_or_id")
def revoke_key(name_or_id: str) -> None:
    """Revoke a key. It stops working within a second."""
    with configured_database() as database:
        with database.read() as tx:
            found = keys.find(tx, name_or_id)
        database.write(lambda tx: keys.revoke(tx, COMMAND_LINE, found.id))
    click.echo(f"Revoked {found.name}, which ends in {found.hint}.", err=True)
