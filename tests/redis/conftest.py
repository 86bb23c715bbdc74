import pytest


@pytest.fixture(autouse=True)
def quickly(frequent_checks):
    pass
