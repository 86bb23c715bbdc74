"""The shop's query: it is run, and its newest rows are shown as Orderwatch understands them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, tzinfo
from functools import partial

from webapp.actions.following import row_reader
from webapp.clock import HOUR, MINUTE, Duration, Instant, host_now, to_datetime
from webapp.currencies import in_major_units
from webapp.doctor.findings import Finding, fault, note, ok
from webapp.redis.link import Link
from webapp.runtime.accounts import find_account, open_account
from webapp.settings import Settings
from webapp.shop.remedies import REMEDIES
from webapp.shop.rows import BadRow, RowReader, by_order
from webapp.shop.table import AMOUNTS, OPTIONAL, REQUIRED, ShopTable, TableError
from webapp.verbs.following import ShopOrder

ROWS_READ = 1_000
ORDERS_SHOWN = 5
FAULTS_SHOWN = 20


def examine(settings: Settings) -> Iterator[Finding]:
    shop = settings.shop
    accounts = {
        name: open_account(name, it, Link(None), lambda: 1) for name, it in settings.providers.items()
    }
    reader = row_reader(shop, partial(find_account, accounts))
    with closing(ShopTable(shop.database_url or "", shop.query or "")) as table:
        try:
            yield from _examine(table, reader)
        except TableError as error:
            yield _fault("bad_query", f"The shop's table cannot be read: {str(error).removesuffix('.')}")


def _examine(table: ShopTable, reader: RowReader) -> Iterator[Finding]:
    columns = table.columns()
    yield ok(f"The query runs on {table.url.drivername}, and gives {', '.join(columns)}")
    if unused := [name for name in columns if name not in (*REQUIRED, *OPTIONAL, *AMOUNTS)]:
        yield _note("unused_column", f"These columns are not used: {', '.join(unused)}")
    if "provider" not in columns:
        yield _note("no_provider", "With no provider column, no payment is looked up")
    if not (rows := table.before(None, ROWS_READ)):
        yield _note("no_rows", "The query gives no rows")
        return
    if scanned := table.scanned(rows[0]["position"]):
        yield _note("scans_table", f"To find one position, the query scans the table: {', '.join(scanned)}")
    else:
        yield ok("Each read goes by an index")
        for row in table.without_position():
            yield _fault("bad_row", f"Order {row['number']}: position is NULL, so it would never be read")
    orders, faults = [], []
    for name, its_rows in by_order(rows).items():
        try:
            orders.append(reader.order(its_rows))
        except BadRow as error:
            faults.append(f"Order {name}, at position {its_rows[0]['position']}: {error}")
    yield from (ok(_describe(order, reader.zone)) for order in orders[:ORDERS_SHOWN])
    yield from _examine_times(orders)
    yield from (fault(f"{text} [bad_row]", "") for text in faults[:FAULTS_SHOWN])
    tally = f"Of the newest {len(orders) + len(faults):,} orders, {len(faults):,} cannot be read"
    yield _fault("bad_row", tally) if faults else ok(f"The newest {len(orders):,} orders can all be read")


def _examine_times(orders: Sequence[ShopOrder]) -> Iterator[Finding]:
    if not orders:
        return
    age = host_now() - max(order.created_at for order in orders)
    if age < -10 * MINUTE:
        yield _note("times_off", f"The newest order was created {_hours(-age)} in the future")
    elif age > 50 * MINUTE:
        yield _note("times_off", f"The newest order is {_hours(age)} old. If it is not, its time is off")
    if early := [order.number for order in orders if order.deadline < order.created_at]:
        yield _note("times_off", f"Order {early[0]} has its deadline before its creation")


def _describe(order: ShopOrder, zone: tzinfo | None) -> str:
    major = in_major_units(order.amount, order.currency)
    amount = f"{major:f} {order.currency} ({order.amount} in its smallest unit)"
    times = f"created {_when(order.created_at, zone)}, due {_when(order.deadline, zone)}"
    paying = "".join(f", {each.account.name} reference {each.reference}" for each in order.attempts)
    return f"Order {order.number}: {order.state}, {amount}, {times}{paying}"


def _when(at: Instant, zone: tzinfo | None) -> str:
    moment = to_datetime(at)
    utc = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    is_utc = zone is None or moment.astimezone(zone).utcoffset() == moment.astimezone(UTC).utcoffset()
    return utc if is_utc else f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S} {zone} = {utc}"


def _hours(span: Duration) -> str:
    return f"{span / HOUR:,.1f} hours"


def _fault(code: str, text: str) -> Finding:
    return fault(f"{text} [{code}]", REMEDIES[code])


def _note(code: str, text: str) -> Finding:
    return note(f"{text} [{code}]")._replace(remedy=REMEDIES[code])
