"""The `orderwatch` command."""

from typing import Any

import click

from webapp.cli.access import key, user
from webapp.cli.backup import backup, restore
from webapp.cli.copy import copy
from webapp.cli.demo import demo
from webapp.cli.doctor import doctor
from webapp.cli.providers import provider
from webapp.cli.serve import serve
from webapp.cli.shop import shop
from webapp.cli.webhooks import webhook
from webapp.operator_errors import OPERATOR_ERRORS, explain
from webapp.refusals import Refusal


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Refusal, *OPERATOR_ERRORS) as error:
            raise click.ClickException(explain(error)) from error


@click.group(
    cls=Commands, commands=[serve, demo, doctor, backup, restore, copy, user, key, webhook, shop, provider]
)
@click.version_option(package_name="orderwatch")
def orderwatch() -> None:
    """Closes unpaid orders right at their deadline, and never a paid one."""
