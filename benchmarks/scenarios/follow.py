"""Following a MariaDB table of 2,000,000 rows that has only a primary key, 20,000 of them unpaid."""

import os
import time
from contextlib import closing
from pathlib import Path

import gevent

from tests.support.browser import signed_in_client
from tests.support.running import add_agent
from tests.support.shop_tables import CANCELLED, PAID, UNPAID, MariaDb, ShopDatabase, local
from tests.support.waiting import eventually

NEW_EVERY_SECONDS = 0.2
LOG_SCANS = (
    "log_output = 'TABLE'",
    "long_query_time = 0",
    "min_examined_row_limit = 1500",
    "slow_query_log = 1",
)


def run(lab):
    rows, recent = lab.count(2_000_000), lab.count(20_000) * 3
    server = MariaDb()
    try:
        with closing(ShopDatabase(server.new_database())) as table:
            _fill(table, rows, recent)
            settings = {f"shop__{name}": value for name, value in table.settings().items()}
            for setting in LOG_SCANS:
                server.execute(f"SET GLOBAL {setting}")
            with lab.shop(watch_only=True, **settings) as shop:
                began = time.monotonic()
                caught_up = "SELECT caught_up FROM following"
                eventually(lambda: shop.reader.value(caught_up), within=600, every=0.2)
                lab.record("look back", recent / (time.monotonic() - began), "orders/s")
                assert sum(shop.api.stats()["orders"].values()) == recent, (
                    "the look back lost or added orders"
                )
                assert shop.api.stats()["orders"]["pending"] == recent // 3
                _measure(lab, server, table, shop, rows)
                lab.record("scans of the table", (scans := _scans(server)), "queries", under=1)
                server.execute(f"SELECT sum(total) FROM {table.url.rpartition('/')[2]}.orders")
                assert _scans(server) == scans + 1, "a scan would not have been noticed"
                _time_the_report(lab, shop)
    finally:
        server.remove()


def _fill(table, rows, recent):
    """The recent rows lie within the last two days, and the others more than four days back."""
    old = rows - recent
    age = f"IF(seq <= {old}, 4 * 86400 + {old} - seq, ({rows} - seq) * 2 * 86400 DIV {recent})"
    status = f"IF(seq <= {old}, {PAID}, ELT(1 + seq MOD 3, {UNPAID}, {PAID}, {CANCELLED}))"
    columns = f"seq, CONCAT('N', seq), 19.99, {status}, NULL, TIMESTAMP(?) - INTERVAL {age} SECOND, NULL"
    table.run(f"INSERT INTO orders SELECT {columns} FROM seq_1_to_{rows}", local(seconds=0))


def _measure(lab, server, table, shop, rows):
    def lateness(number):
        committed_at = time.monotonic()
        eventually(lambda: shop.api.call("GET", f"/orders/{number}").status == 200, every=0.05)
        return time.monotonic() - committed_at

    began, read, watchers = time.monotonic(), _rows_read(server), []
    theirs, ours = _cpu_seconds(server), shop.cpu_seconds()
    for n in range(1, round(lab.seconds(20) / NEW_EVERY_SECONDS) + 1):
        table.add(f"new-{n}", id=rows + n)
        watchers.append(gevent.spawn(lateness, f"new-{n}"))
        gevent.sleep(NEW_EVERY_SECONDS)
    worst, took = max(each.get() for each in watchers), time.monotonic() - began
    lab.record("a new order shows, at worst", worst, "s", under=2)
    lab.record("the shop's database", 100 * (_cpu_seconds(server) - theirs) / took, "% of a core", under=5)
    lab.record("Orderwatch, also polled for them", 100 * (shop.cpu_seconds() - ours) / took, "% of a core")
    lab.record("rows read", (_rows_read(server) - read) / took, "a second", under=2_000)


def _time_the_report(lab, shop):
    add_agent(shop.instance, "ada")
    client = signed_in_client(shop.instance.url, "ada")
    client.get(f"{shop.instance.url}/health")  # the first page of all also compiles the layout

    def has_figures():
        (answer := client.get(f"{shop.instance.url}/trial")).raise_for_status()
        return "Orders read" in answer.text

    def ms(work):
        began = time.monotonic()
        work()
        return 1000 * (time.monotonic() - began)

    lab.record("/trial, the first view", first := ms(has_figures), "ms", under=50)
    lab.record("/trial, until it has its figures", first + ms(lambda: eventually(has_figures)), "ms")
    lab.record("/trial, again", ms(has_figures), "ms", under=50)


def _scans(server):
    return server.execute("SELECT count(*) FROM mysql.slow_log")[0][0]


def _rows_read(server):
    return int(server.execute("SHOW GLOBAL STATUS LIKE 'Rows_read'")[0][1])


def _cpu_seconds(server):
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
