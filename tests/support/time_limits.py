"""The product gives up on Redis, PostgreSQL and receivers sooner than a crowded test machine may answer.

So in the tests' own process those limits are long. A test that waits for one to run out, as by freezing a
server, is marked `@shipped_time_limits`.
"""

import pytest

from webapp.clock import SECOND
from webapp.redis import link, node
from webapp.runtime import presence
from webapp.store import engines, watchdog
from webapp.webhooks import client

LONG_SECONDS = 60
LONG = {
    (presence, "OUTAGE"): LONG_SECONDS * SECOND,
    (node, "TIMEOUT_SECONDS"): LONG_SECONDS,
    (link, "TIMEOUT_SECONDS"): LONG_SECONDS,
    (client, "TIMEOUT_SECONDS"): LONG_SECONDS,
    (watchdog, "ANSWER_WITHIN_SECONDS"): LONG_SECONDS,
    (engines, "POSTGRES_OPTIONS"): engines.POSTGRES_OPTIONS | {"connect_timeout": str(LONG_SECONDS)},
    (engines, "POSTGRES_WRITER"): (
        engines.POSTGRES_WRITER | {"idle_in_transaction_session_timeout": f"{LONG_SECONDS}s"}
    ),
}
SHIPPED = {limit: getattr(*limit) for limit in LONG}

shipped_time_limits = pytest.mark.usefixtures("time_limits_as_shipped")


@pytest.fixture(scope="session", autouse=True)
def long_time_limits():
    with pytest.MonkeyPatch.context() as patch:
        for limit, value in LONG.items():
            patch.setattr(*limit, value)
        yield


@pytest.fixture
def time_limits_as_shipped():
    with pytest.MonkeyPatch.context() as patch:
        for limit, value in SHIPPED.items():
            patch.setattr(*limit, value)
        yield
