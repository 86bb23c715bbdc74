from functools import cache

import pytest

from tests.providers.fakes import running
from tests.providers.instances import open_market
from webapp.providers import keys
from webapp.providers.accounts import KINDS


@pytest.fixture(scope="session", autouse=True)
def private_keys_load_once():
    # Checking an RSA key takes some 50 ms, and these tests use the same few hundreds of times.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            keys.serialization, "load_der_private_key", cache(keys.serialization.load_der_private_key)
        )
        yield


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def fake(kind):
    with running(kind) as fake:
        yield fake


@pytest.fixture
def provider(fake):
    return fake.provider()


@pytest.fixture
def market(open_shop, database_url):
    with open_market(open_shop, database_url) as market:
        yield market
