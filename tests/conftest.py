from gevent import monkey

monkey.patch_all()

from itertools import chain, groupby, pairwise  # noqa: E402
from pathlib import Path  # noqa: E402

pytest_plugins = [
    "tests.support.time_limits",
    "tests.support.databases",
    "tests.support.clocks",
    "tests.support.redis_servers",
    "tests.support.alarms",
    "tests.support.shops",
    "tests.support.shop_tables",
    "tests.support.browser",
    "tests.support.receivers",
    "tests.support.asked_shop",
]


def pytest_addoption(parser):
    parser.addoption(
        "--share", type=Path, help="A folder through which several runs share out the test files"
    )


def pytest_runtestloop(session):
    """Each run takes the next file that no other has, so that all end at about the same time."""
    folder = session.config.getoption("share")
    if folder is None or session.testsfailed or session.config.option.collectonly:
        return None

    def mine():
        for n, (_, items) in enumerate(groupby(session.items, lambda item: item.path)):
            try:
                (folder / str(n)).mkdir()
            except FileExistsError:
                continue
            yield from items

    for item, following in pairwise(chain(mine(), [None])):
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    return True
