"""The `orderwatch` command."""

from typing import Any

import click

from webapp.cli.access import key, user
from webapp.cli.serve import serve
from webapp.orders.model import Refusal
from webapp.settings import BadSettings
from webapp.store.database import DatabaseUnavailable
from webapp.store.migrate import NewerSchema
from webapp.store.serving_lock import AlreadyServed


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DatabaseUnavailable as error:
            raise click.ClickException(f"The database cannot be used: {error}") from error
        except (AlreadyServed, BadSettings, NewerSchema, OSError, Refusal) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, commands=[serve, user, key])
@click.version_option(package_name="orderwatch")
def orderwatch() -> None:
    """Closes unpaid orders right at their deadline, and never a paid one."""
