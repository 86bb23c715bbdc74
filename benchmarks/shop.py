"""One `orderwatch serve` process with default settings, its own Redis, and ways to watch it from outside."""

import itertools
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks import orders
from benchmarks.databases import Reader
from tests.support.api import Api
from tests.support.processes import Instance, run
from tests.support.redis_servers import RedisServer
from tests.support.waiting import eventually
from webapp.clock import rfc3339

BATCH = 1_000
PENDING_PAGE = 10_000
# The same keys and queue entries as the product writes; see `Shop.check_timer_names`.
ARM = """
for i = 1, #ARGV, 2 do
  redis.call('SET', 'orderwatch:' .. KEYS[1] .. ':' .. ARGV[i], '', 'PXAT', string.sub(ARGV[i + 1], 1, -4))
  redis.call('ZADD', 'orderwatch:queue:' .. KEYS[1], ARGV[i + 1], ARGV[i])
end
"""
ARMED_MARKER = "orderwatch:armed:0"


@contextmanager
def open_shop(database_url, key, **settings):
    with ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="orderwatch-bench-")))
        redis = exits.enter_context(RedisServer())
        reader = exits.enter_context(closing(Reader(database_url)))
        instance = Instance(folder, database_url=database_url, redis_url=redis.url, **settings)
        shop = Shop(instance, redis.client, reader, key)
        shop.arm_timers()
        exits.callback(instance.kill)
        instance.start()
        try:
            yield shop
        finally:
            if "Traceback" in (log := instance.log.read_text()):
                print(f"The server logged:\n{log[-3000:]}")


class Shop:
    def __init__(self, instance, redis, reader, key):
        self.instance, self.redis, self.reader, self.key = instance, redis, reader, key
        self.api = Api(instance.url, key)
        self.placing_rate = 2_500  # orders a second; a first guess
        self._numbers = (f"B{n}" for n in itertools.count(100_000))

    def command(self, *arguments):
        done = run(self.instance.folder, *arguments, **self.instance.settings)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def analyze(self):
        """After rows were added in bulk, as PostgreSQL would by itself within a minute."""
        if not self.instance.settings["database_url"].startswith("sqlite"):
            self.reader.connection.execute("VACUUM ANALYZE")

    def arm_timers(self):
        """Fill Redis as if the stored orders had come through the API. Re-arming is slow on purpose."""
        for timer, column in (("pay", "close_due_at"), ("confirm", "confirm_due_at")):
            due = self.reader.connection.execute(f"SELECT number, {column} FROM orders WHERE {column} > 0")
            while page := due.fetchmany(PENDING_PAGE):
                self.redis.eval(ARM, 1, timer, *itertools.chain.from_iterable(page))
        self.redis.set(ARMED_MARKER, self.redis.info("server")["run_id"])

    def check_timer_names(self):
        number = self.api.place(timeout_seconds=orders.DAY_SECONDS)
        eventually(lambda: self.redis.exists(f"orderwatch:pay:{number}"))
        assert self.redis.zscore("orderwatch:queue:pay", number), "the product's Redis names have changed"
        assert self.redis.keys("orderwatch:armed:*") == [ARMED_MARKER], "the product is re-arming"

    def new_orders(self, count, random, shape=orders.simple):
        return [shape(random, next(self._numbers)) for _ in range(count)]

    def place(self, new_orders):
        for start in range(0, len(new_orders), BATCH):
            self.api.place_many(new_orders[start : start + BATCH])

    def schedule(self, deadlines, random, shape=orders.simple):
        new_orders = self.new_orders(len(deadlines), random, shape)
        for order, deadline in zip(new_orders, deadlines, strict=True):
            order["deadline"] = rfc3339(deadline)
        self.place(new_orders)

    def verify(self, first_id, last_id):
        """These orders were closed once each and hold nothing, and the stock adds up."""
        among = f"order_id BETWEEN {first_id} AND {last_id}"
        closes = (
            f"SELECT count(*), count(DISTINCT order_id) FROM events WHERE type = 'order.closed' AND {among}"
        )
        count = self.reader.value(f"SELECT count(*) FROM orders WHERE id BETWEEN {first_id} AND {last_id}")
        assert self.reader.rows(closes) == [(count, count)], "not every order was closed exactly once"
        assert not self.reader.value(f"SELECT count(*) FROM holds WHERE {among}"), "closed orders hold stock"
        self.verify_stock()

    def verify_stock(self):
        gap = "SELECT (SELECT sum(held) FROM stock) - (SELECT coalesce(sum(quantity), 0) FROM holds)"
        assert self.reader.value(gap) == 0, "the stock does not add up"

    @property
    def worker(self):
        master = self.instance.process.pid
        (pid,) = Path(f"/proc/{master}/task/{master}/children").read_text().split()
        return pid

    def worker_megabytes(self):
        fields = dict(
            line.split(":") for line in Path(f"/proc/{self.worker}/status").read_text().splitlines()
        )
        return int(fields["VmRSS"].split()[0]) / 1024

    def cpu_seconds(self):
        """Of gunicorn's master and its worker."""
        threads = [
            t for p in (self.instance.process.pid, self.worker) for t in Path(f"/proc/{p}/task").iterdir()
        ]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
