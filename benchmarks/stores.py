"""The stores that scenarios start from, built once and cached.

2,000 orders go through the API and live their lives against the simulated gateway. SQL then multiplies every
row that belongs to them, each copy with its own ids, numbers, customers and search terms, and with times that
spread the copies over the past 30 days. Only digests (an order's fingerprint, a payment's id) are not
what the product would have computed.
"""

import fcntl
import hashlib
import os
import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import gateways, orders
from benchmarks.multiplying import COPY_MARK, count_for_reports, multiply
from benchmarks.shop import open_shop
from tests.support.processes import run
from tests.support.released import run_released
from tests.support.waiting import eventually
from webapp.store.migrate import MIGRATIONS

STORES = {
    "empty": 0,
    "pending_10k": 10_000,
    "pending_20k": 20_000,
    "pending_200k": 200_000,
    "pending_1m": 1_000_000,
    "mixed_2m": 2_000_000,
}
ORIGINALS = 2_000
FATES = {"confirmed": 70, "abandoned": 12, "closed": 13, "paid": 2.5, "pending": 2.5}
USER, PASSWORD = "bench", "a password for benchmarks only"


def claim_cache():
    """A folder keyed by the schema, this recipe and the week, since deadlines age. Others are removed."""
    home = Path(tempfile.gettempdir()) / f"orderwatch-bench-stores-{os.getuid()}"
    home.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(home, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until we exit
    except BlockingIOError:
        sys.exit(f"Another benchmark is using {home}.")
    recipe = [Path(__file__).with_name(name) for name in ("stores.py", "multiplying.py", "orders.py")]
    sources = b"".join(file.read_bytes() for file in [*sorted(MIGRATIONS.glob("versions/*.py")), *recipe])
    folder = home / f"{datetime.now(UTC):%G-%V}-{hashlib.sha256(sources).hexdigest()[:12]}"
    folder.mkdir(exist_ok=True)
    for stale in set(home.iterdir()) - {folder}:
        shutil.rmtree(stale)
    return folder


def size(store, scale):
    return STORES[store] and max(round(STORES[store] * scale / ORIGINALS), 1) * ORIGINALS


def prepare(shelf, store, scale, released=False):
    """Return the name of the store on this shelf, and an admin's API key for it."""
    name = f"{store}_{size(store, scale)}" + "_released" * released
    key_file = shelf.folder.with_name(f"{shelf.folder.name}-{name}.key")  # written last
    if not key_file.exists():
        began = time.monotonic()
        key = (_build_as_released if released else _build)(shelf.create(name), store, size(store, scale))
        shelf.seal(name)
        key_file.write_text(key)
        print(f"Built {name} on {shelf.folder.name} in {time.monotonic() - began:.0f} s", file=sys.stderr)
    return name, key_file.read_text()


def _build_as_released(*arguments):
    imports = "from gevent import monkey; monkey.patch_all(); from benchmarks.stores import _build"
    return run_released(f"{imports}; print(_build{arguments!r})").split()[-1]


def _build(url, store, count):
    key = _command(url, "key", "add", "bench", "--role", "admin")
    _command(url, "user", "add", USER, "--role", "admin", "--password-stdin", stdin=PASSWORD)
    seeded = random.Random(store)
    with closing(gateways.Gateway()) as gateway:
        settings = gateway.settings(rate=gateways.NO_LIMIT, check_after_seconds="0.5,3600")
        with open_shop(url, key, **settings) as shop:
            for sku in orders.SKUS:
                shop.api.set_stock(sku, orders.ON_HAND)
            if store.startswith("mixed"):
                _live_mixed_lives(shop, gateway, seeded)
            elif count:
                shop.place([_original(seeded, n) for n in range(ORIGINALS)])
            eventually(lambda: not shop.reader.value("SELECT count(*) FROM tally_log"))
    multiply(url, max(count // ORIGINALS, 1))
    count_for_reports(url)
    return key


def _command(url, *arguments, stdin=None):
    with tempfile.TemporaryDirectory() as folder:
        done = run(folder, *arguments, stdin=stdin, database_url=url)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def _original(seeded, n):
    order = seeded.choice([orders.simple, orders.simple, orders.basket])(seeded, f"SO-{COPY_MARK}{n:04}")
    name = f"{seeded.choice(orders.GIVEN_NAMES)} {seeded.choice(orders.FAMILY_NAMES)}"
    address = f"buyer{COPY_MARK}{seeded.randrange(800)}@example.com"
    customer = seeded.choice([name, name, address, address, "王小明", f"138{seeded.randrange(10**8):08}"])
    return order | {"customer": customer, "timeout_seconds": orders.far_off(seeded)}


def _live_mixed_lives(shop, gateway, seeded):
    fates = seeded.choices(list(FATES), FATES.values(), k=ORIGINALS)
    originals = [_original(seeded, n) for n in range(ORIGINALS)]
    for order, fate in zip(originals, fates, strict=True):
        if fate in ("confirmed", "paid", "abandoned"):
            payment = gateway.add_attempt(order)
        if fate in ("confirmed", "paid"):
            payment.transaction_id = f"txn_{order['number']}"
            gateway.pay(order["number"])
            order["confirm_after_seconds"] = 0.5 if fate == "confirmed" else orders.far_off(seeded)
        if fate in ("abandoned", "closed"):
            order["timeout_seconds"] = 2
    shop.place(originals)
    settled = {"pending": fates.count("pending"), "paid": fates.count("paid"), "closing": 0}
    eventually(lambda: settled.items() <= shop.api.stats()["orders"].items(), within=120, every=0.2)
    # Two open cases in each 2,000 orders: late money, and short money.
    for fate in ("closed", "pending"):
        number = originals[fates.index(fate)]["number"]
        shop.api.act(number, "pay", 202, reference=f"wire_{number}", amount=100)
