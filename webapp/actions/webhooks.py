"""What staff do to webhook endpoints and deliveries in a running instance."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from webapp.orders.model import Actor
from webapp.refusals import Refusal
from webapp.runtime.services import DELIVERIES_CHANGED, WEBHOOKS_CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.store.database import Transaction
from webapp.webhooks import endpoints, log
from webapp.webhooks.endpoints import Endpoint

T = TypeVar("T")


def change(services: Services, work: Callable[[Transaction], T]) -> T:
    return services.write_and_broadcast(work, WEBHOOKS_CHANGED, DELIVERIES_CHANGED)


def add_endpoint(
    services: Services, actor: Actor, url: str, types: Iterable[str], ask: bool = False, name: str = ""
) -> Endpoint:
    if not services.may_call_out:
        raise Refusal("switched_off", "Adding webhook endpoints is switched off here.")
    return change(services, lambda tx: endpoints.add(tx, actor, url, types, ask, name))


def edit_endpoint(
    services: Services, actor: Actor, id: int, url: str, types: Iterable[str], name: str
) -> None:
    if not services.may_call_out:
        raise Refusal("switched_off", "Editing webhook endpoints is switched off here.")
    change(services, lambda tx: endpoints.edit(tx, actor, id, url, types, name))


def resend_exhausted(services: Services, actor: Actor, endpoint_id: int) -> int:
    total = 0
    while count := change(services, lambda tx: log.resend_exhausted(tx, actor, endpoint_id)):
        total += count
        let_others_run()
    return total


def prune_log(services: Services) -> None:
    while services.database.write(log.prune):
        let_others_run()
