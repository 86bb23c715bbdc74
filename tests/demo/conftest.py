import pytest

from tests.demo.demos import RunningDemo
from tests.support.programs import require


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    require("redis-server", "redis-server")
    with RunningDemo(tmp_path_factory.mktemp("demo")) as running:
        yield running
