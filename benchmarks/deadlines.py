"""Orders that fall due, watched through a database connection of our own. The same for every contender."""

import math
import time
from dataclasses import dataclass, field

MILLISECOND, SECOND = 1_000, 1_000_000
LOOK_AHEAD = 2 * MILLISECOND  # the reader starts looking before a deadline, so it would see an early close


def now():
    return time.time_ns() // 1_000


def sleep_until(moment):
    time.sleep(max(moment - now(), 0) / SECOND)


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def spread(rate, seconds, random):
    """Offsets that fall at random, as a shop's deadlines do, at this many a second."""
    return sorted(random.randrange(round(seconds * SECOND)) for _ in range(round(rate * seconds)))


@dataclass
class Wave:
    """Orders whose ids rise with their deadlines."""

    contender: object
    ids: list
    deadlines: list
    seen: list = field(default_factory=list)  # for each, when it and all before it were first seen closed
    closed_at: list = field(default_factory=list)

    @property
    def among(self):
        return f"id BETWEEN {self.ids[0]} AND {self.ids[-1]}"

    @property
    def still_open(self):
        return self.closed_at.count(None)

    def watch(self, every=0.001, patience=60):
        """Poll until all are closed, or `patience` seconds after the last deadline; then check them."""
        reader, give_up = self.contender.reader, self.deadlines[-1] + patience * SECOND
        while len(self.seen) < len(self.ids) and now() < give_up:
            sleep_until(max(self.deadlines[len(self.seen)] - LOOK_AHEAD, now() + every * SECOND))
            first_open = reader.first_open(self.ids[len(self.seen)], self.ids[-1])
            moment = now()
            while len(self.seen) < len(self.ids) and self.ids[len(self.seen)] != first_open:
                self.seen.append(moment)
        self.closed_at = [
            at for (at,) in reader.rows(f"SELECT closed_at FROM orders WHERE {self.among} ORDER BY id")
        ]
        self._check_times()
        return self

    def verify(self):
        assert not self.still_open, f"{self.still_open} of {len(self.ids)} orders were never closed"
        self.contender.verify(self.ids[0], self.ids[-1])
        return self

    def _check_times(self):
        early = sum(at < due for at, due in zip(self.closed_at, self.deadlines, strict=True) if at)
        assert not early, f"{early} orders were closed early"
        ahead = sum(at > seen for at, seen in zip(self.closed_at, self.seen, strict=False))
        assert not ahead, f"{ahead} orders were seen closed before their closed_at"

    def stamped_ms(self, share):
        """Lateness by `closed_at`. An order that is still open counts as infinitely late."""
        return self._lateness_ms(self.closed_at, share)

    def seen_ms(self, share):
        """Lateness as the reader saw it: an upper bound, which includes the commit and the polling."""
        return self._lateness_ms(self.seen + [None] * (len(self.ids) - len(self.seen)), share)

    def _lateness_ms(self, moments, share):
        late = [at - due if at else math.inf for at, due in zip(moments, self.deadlines, strict=True)]
        return percentile(late, share) / MILLISECOND

    def closes_a_second(self, last_close):
        return len(self.ids) * SECOND / (last_close - self.deadlines[0])


def schedule(contender, offsets, random, *, notice=0.5, **options):
    """Place orders that fall due at these offsets from a moment at least `notice` / 2 after the placing."""
    for _ in range(3):
        began, last_id = now(), contender.reader.value("SELECT max(id) FROM orders") or 0
        start = began + round((notice + 1.25 * len(offsets) / contender.placing_rate) * SECOND)
        contender.schedule([start + offset for offset in offsets], random, **options)
        rows = contender.reader.rows(f"SELECT id, deadline FROM orders WHERE id > {last_id} ORDER BY id")
        assert len(rows) == len(offsets), f"{len(rows)} of {len(offsets)} orders were stored"
        contender.placing_rate = len(offsets) * SECOND / (now() - began)
        wave = Wave(contender, *map(list, zip(*rows, strict=True)))
        if start - now() >= notice / 2 * SECOND:
            return wave
        wave.watch(every=0.05)  # placing ran into the deadlines: let these pass, and allow more time
    raise AssertionError("the orders could not be placed ahead of their deadlines")
