"""The third trigger: a look at the database's own index every second. It needs no Redis."""

from webapp.actions.services import Services
from webapp.clock import MILLISECOND
from webapp.orders import outlook
from webapp.timers.names import Timer, Trigger

SWEEP_EVERY_SECONDS = 1.0
JUST_DUE = 20 * MILLISECOND  # Redis is ringing for these at this moment


def sweep(services: Services) -> None:
    services.show_presence()
    with services.database.read() as tx:
        behind_from = tx.now - JUST_DUE
        services.outlook = outlook.look(tx)
    for timer in Timer:
        if Trigger.SWEEP in services.triggers and services.outlook.is_due_by(timer, behind_from):
            services.wakeups[timer].ring(Trigger.SWEEP)
