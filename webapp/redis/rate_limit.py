"""A provider account's rate limit, shared by all instances.

Calls are spaced evenly: the only state is the time at which the next one may start.
"""

import time
from collections.abc import Callable

from webapp.redis.link import Link
from webapp.redis.node import Unavailable
from webapp.redis.outage import Outage

# Unused time is kept this long, for a caller that asks only now and then. It is also the largest burst.
SLACK_SECONDS = 0.03

_TAKE = """
local wanted, gap, slack = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local next_at = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now - slack)
if next_at > now + gap + 1 then next_at = now end -- the server's clock has stepped back
if next_at > now then return 0 end
local granted = math.min(wanted, math.floor((now - next_at) / gap) + 1)
next_at = string.format('%.7f', next_at + granted * gap)
redis.call('SET', KEYS[1], next_at, 'PX', math.ceil(gap * 1000) + 1000)
return granted
"""


class RateLimit:
    def __init__(self, link: Link, account: str, rate: float, instances: Callable[[], int]) -> None:
        if not rate > 0:
            raise ValueError(f"the rate of {account} must be above zero")
        self._link = link
        self._key = link.key("allowance", account)
        self._gap = max(1 / rate, 1e-9)
        self._instances = instances
        self._own_next_at = float("-inf")
        self._outage = Outage(
            f"The rate limit of {account} cannot be shared, so each instance keeps to a part"
        )

    def take(self, wanted: int) -> int:
        """How many calls may start now, from none to `wanted`."""
        if wanted <= 0:
            return 0
        command = ("EVAL", _TAKE, 1, self._key, wanted, self._gap, SLACK_SECONDS)
        try:
            granted: int = self._link.run(self._key, command)[0]
        except Unavailable as error:
            if self._link.reachable:
                self._outage.met(error)
            return self._take_own_share(wanted)
        self._outage.over()
        if granted:  # so that losing Redis gives no extra call
            self._own_next_at = time.monotonic() + self._gap
        return granted

    def _take_own_share(self, wanted: int) -> int:
        now, gap = time.monotonic(), self._gap * max(self._instances(), 1)
        next_at = max(self._own_next_at, now - SLACK_SECONDS)
        if next_at > now:
            return 0
        granted = min(wanted, int((now - next_at) / gap) + 1)
        self._own_next_at = next_at + granted * gap
        return granted
