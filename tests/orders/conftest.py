import pytest

from webapp.store.database import Database
from webapp.store.migrate import migrate


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    migrate(database)
    yield database
    database.close()
