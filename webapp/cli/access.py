import sys

import click

from webapp.access import keys, users
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.cli.store import COMMAND_LINE, configured_database

password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


@click.group()
def user() -> None:
    """People who sign in to the console."""


@user.command("add")
@click.argument("name")
@click.option(
    "--role", required=True, type=click.Choice([role.value for role in PEOPLES_ROLES], case_sensitive=False)
)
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


def _ask_password(from_stdin: bool) -> str:
    if from_stdin:
        return users.hash_password(sys.stdin.readline().rstrip("\r\n"))
    return users.hash_password(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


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
