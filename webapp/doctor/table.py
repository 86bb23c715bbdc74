"""The shop's query: it is run, and its newest rows are shown as Orderwatch understands them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, tzinfo
from functools import partial

from webapp.actions.following import row_reader
from webapp.clock import HOUR, MINUTE, Duration, Instant, host_now, to_datetime
from webapp.currencies import in_major_units
from webapp.doctor import paid_rows
from webapp.doctor.findings import Finding, fault, ok
from webapp.doctor.shop import coded
from webapp.redis.link import Link
from webapp.runtime.accounts import Account, find_account, open_account
from webapp.settings import Settings
from webapp.shop.rows import BadRow, by_order
from webapp.shop.table import AMOUNTS, OPTIONAL, REQUIRED, ShopTable, TableError
from webapp.verbs.following import ShopOrder

ROWS_READ = 1_000
ORDERS_SHOWN = 5
FAULTS_SHOWN = 20


def examine(settings: Settings) -> Iterator[Finding]:
    accounts = {
        name: open_account(name, it, Link(None), lambda: 1) for name, it in settings.providers.items()
    }
    return _with_table(settings, lambda table: _examine(table, settings, accounts))


def examine_briefly(settings: Settings) -> Iterator[Finding]:
    def examine_columns(table: ShopTable) -> Iterator[Finding]:
        table.columns()
        yield ok("The shop's query runs; `orderwatch shop check` tests its rows")

    return _with_table(settings, examine_columns)


def _with_table(settings: Settings, work: Callable[[ShopTable], Iterator[Finding]]) -> Iterator[Finding]:
    shop = settings.shop
    if not (shop.database_url and shop.query):
        return
    with closing(ShopTable(shop.database_url, shop.query)) as table:
        try:
            yield from work(table)
        except TableError as error:
            yield coded(
                "fault", "bad_query", f"The shop's table cannot be read: {str(error).removesuffix('.')}"
            )


def _examine(table: ShopTable, settings: Settings, accounts: Mapping[str, Account]) -> Iterator[Finding]:
    reader = row_reader(settings.shop, partial(find_account, accounts))
    columns = table.columns()
    yield ok(f"The query runs on {table.url.drivername}, and gives {', '.join(columns)}")
    if unused := [name for name in columns if name not in (*REQUIRED, *OPTIONAL, *AMOUNTS)]:
        yield coded("note", "unused_column", f"These columns are not used: {', '.join(unused)}")
    if "provider" not in columns:
        yield coded("note", "no_provider", "With no provider column, no payment is looked up")
    if not (rows := table.before(None, ROWS_READ)):
        yield coded("note", "no_rows", "The query gives no rows")
        return
    if scanned := table.scanned(rows[0]["position"]):
        yield coded(
            "note", "scans_table", f"To find one position, the query scans the table: {', '.join(scanned)}"
        )
    else:
        yield ok("Each read goes by an index")
        for row in table.without_position():
            yield coded(
                "fault", "bad_row", f"Order {row['number']}: position is NULL, so it would never be read"
            )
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
    yield (
        coded("fault", "bad_row", tally)
        if faults
        else ok(f"The newest {len(orders):,} orders can all be read")
    )
    for account in accounts.values():
        yield from paid_rows.examine(account, orders)


def _examine_times(orders: Sequence[ShopOrder]) -> Iterator[Finding]:
    if not orders:
        return
    age = host_now() - max(order.created_at for order in orders)
    if age < -10 * MINUTE:
        yield coded("note", "times_off", f"The newest order was created {_hours(-age)} in the future")
    elif age > 50 * MINUTE:
        yield coded(
            "note", "times_off", f"The newest order is {_hours(age)} old. If it is not, its time is off"
        )
    last = max(orders, key=lambda order: order.cancelled_at or 0)
    if (ahead := (last.cancelled_at or 0) - host_now()) > 10 * MINUTE:
        yield coded("note", "times_off", f"Order {last.number} was cancelled {_hours(ahead)} in the future")
    if early := [order.number for order in orders if order.deadline < order.created_at]:
        yield coded("note", "times_off", f"Order {early[0]} has its deadline before its creation")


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
