from gevent import monkey

monkey.patch_all()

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
        "--shard", default="0/1", help="I/N: run only every Nth test file, starting with the Ith"
    )


def pytest_collection_modifyitems(config, items):
    index, count = map(int, config.getoption("shard").split("/"))
    files = set(sorted({item.path for item in items})[index::count])
    items[:] = [item for item in items if item.path in files]
