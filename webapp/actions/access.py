from collections.abc import Callable
from typing import TypeVar

from webapp.runtime.services import ACCESS_CHANGED, CHANGED, Services
from webapp.store.database import Transaction

T = TypeVar("T")


def change_access(services: Services, work: Callable[[Transaction], T]) -> T:
    """Every instance then checks its open sockets and remembered keys, and redraws its pages."""
    return services.write_and_broadcast(work, ACCESS_CHANGED, CHANGED)
