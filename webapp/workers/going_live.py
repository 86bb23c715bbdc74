"""Notices when watching has ended, by a restart without the setting or by an endpoint that is now asked."""

from webapp.orders.watching import make_overdue_due
from webapp.runtime.services import CHANGED, Services
from webapp.shop.missed_payments import tell_the_shop

LOOK_EVERY_SECONDS = 1.0


class GoingLive:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._was_watching = True  # perhaps, before this start

    def step(self) -> None:
        services = self._services
        with services.database.read() as tx:
            watching = services.watch.applies(tx)
        if watching != self._was_watching:
            if not watching:
                services.database.write(tell_the_shop)
            services.write_and_broadcast(lambda tx: None if watching else make_overdue_due(tx), CHANGED)
        self._was_watching = watching
