"""One burst of orders leaves the rest of a chart readable."""

from collections import Counter

import pytest

from webapp.clock import DAY, MINUTE
from webapp.console import charts
from webapp.console.runway import TALLEST, Runway
from webapp.orders.outcomes import Group, Outcome
from webapp.queries.ended import Ended
from webapp.queries.falling_due import Count


@pytest.mark.parametrize(
    ("created", "top"),
    [([10, 20] * 10 + [1000], 20), ([10, 20] * 10 + [90], 100), ([0] * 20 + [1, 1000], 1000)],
)
def test_only_a_spike_among_enough_trade_is_cut_off(created, top):
    drawn = charts.flow([(at, Counter(created=orders)) for at, orders in enumerate(created)])

    assert (drawn.top, drawn.peak) == (top, max(created))
    assert all(0 <= float(point.split(",")[1]) <= 100 for point in drawn.lines["created"].split())


def test_a_burst_that_has_closed_does_not_flatten_the_runway():
    closed = [10] * 9 + [1000]
    minutes = {
        DAY - n * MINUTE: [Group(Outcome.LOST, "", "USD", orders, 1)] for n, orders in enumerate(closed)
    }

    runway = Runway(DAY, Count(DAY), Ended(minutes, {}, {}), [])

    assert [bar.pieces[0].height for bar in runway.bars(runway.lanes[0].past)] == [TALLEST] * 10
