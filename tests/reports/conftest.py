import pytest

from webapp.workers import supervisor


@pytest.fixture
def counted_by_hand(monkeypatch):
    """Name it before `shop`. The test then decides when the sums are brought up to date."""
    monkeypatch.setattr(supervisor, "count_for_reports", lambda _services, stopping: stopping.wait())
