"""After an upgrade, makes the orders that were already stored findable, a small batch at a time."""

import time

from gevent.event import Event

from webapp.orders import search
from webapp.runtime.services import Services
from webapp.runtime.turns import let_others_run


def index_older_orders(services: Services, stopping: Event) -> None:
    with services.database.read() as tx:
        more = search.is_incomplete(tx)
    while more and not stopping.is_set():
        began = time.monotonic()
        more = services.database.write(search.index_a_batch)
        stopping.wait(time.monotonic() - began)  # so that it takes half of the database's time at most
        let_others_run()
    stopping.wait()
