"""The third trigger: a look at the database's own index every second. It needs no Redis."""

from webapp.clock import MILLISECOND
from webapp.orders.timers import Trigger
from webapp.queries import pending_work
from webapp.runtime.services import Services

SWEEP_EVERY_SECONDS = 1.0
JUST_DUE = 20 * MILLISECOND  # Redis is waking the closer for these at this moment


def sweep(services: Services) -> None:
    services.show_presence()
    with services.database.read() as tx:
        behind_from = tx.now - JUST_DUE
        services.pending_work = pending_work.look(tx)
    for timer, wakeup in services.wakeups.items():
        wakeup.next_due = services.pending_work.next_due[timer]
        if Trigger.SWEEP in services.triggers and services.pending_work.is_due_by(timer, behind_from):
            wakeup.wake(Trigger.SWEEP)
