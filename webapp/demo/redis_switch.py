"""The demo's private Redis, which a scene can wipe and switch off."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gevent.lock import RLock
from redis import Redis

from webapp.redis.private import PrivateRedis


class SwitchableRedis(PrivateRedis):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._off = False
        self._switching = RLock()

    def start(self) -> None:
        """A worker calls this every few seconds, to revive a server that has died."""
        with self._switching:
            if not self._off:
                super().start()

    def wipe(self) -> None:
        with Redis.from_url(str(self.url)) as client:
            client.flushall()

    @contextmanager
    def switched_off(self) -> Iterator[None]:
        try:
            with self._switching:
                self._off = True
                self.stop()
            yield
        finally:
            self._off = False
            self.start()
