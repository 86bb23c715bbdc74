import pytest

from tests.demo.demos import RunningDemo


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with RunningDemo(tmp_path_factory.mktemp("demo")) as running:
        yield running
