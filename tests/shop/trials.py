"""What the tests of following share."""

import csv
import io
from collections import defaultdict

from tests.support.api import path_of
from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually


def follow(open_shop, table, gateway=None, database_url=None, watch_only=False, pool=16, **shop):
    gateway = gateway or new_gateway()
    providers = {"wechat": account_for(gateway, check_after_seconds=[0.2, 0.5], rate=5000, pool=pool)}
    settings = {"shop": table.settings(**shop), "watch_only": watch_only}
    return open_shop(database_url, gateway=gateway, providers=providers, **settings)


def shows(shop, number, **wanted):
    eventually(lambda: shop.call("GET", path_of(number)).status == 200)
    return shop.until(number, **wanted)


def exported(desk):
    """By finding and order number: the amount, or the problem."""
    found = defaultdict(dict)
    for row in csv.DictReader(io.StringIO(desk.read("/export/trial.csv").lstrip("\ufeff"))):
        found[row["Finding"]][row["Order number"]] = row["Amount"] or row["Problem"]
    return dict(found)


def until_exported(desk, wanted):
    try:
        eventually(lambda: exported(desk) == wanted, every=0.3)
    except AssertionError:
        assert exported(desk) == wanted
