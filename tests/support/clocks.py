"""Setting the clock that the product reads. The machine's own is never touched."""

import pytest
from sqlalchemy import text

from webapp.clock import host_now
from webapp.store import database

REAL_NOW = database.POSTGRES_NOW.text


@pytest.fixture
def set_clock(database_url, monkeypatch):
    def ahead_by(lead):
        if database_url.startswith("sqlite"):
            monkeypatch.setattr(database, "host_now", lambda: host_now() + lead)
        else:
            monkeypatch.setattr(
                database, "POSTGRES_NOW", text(REAL_NOW.replace("SELECT", f"SELECT {lead} +"))
            )

    return ahead_by
