"""Growing a small store into a large one, in SQL."""

from contextlib import closing

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    MetaData,
    Table,
    Text,
    case,
    cast,
    create_engine,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from benchmarks.orders import ON_HAND
from webapp.clock import DAY
from webapp.orders.terms import BACKWARDS
from webapp.queries.feed import NEWEST
from webapp.reports import counting
from webapp.store.database import Database
from webapp.store.tables import operations, reports, search
from webapp.store.tables import orders as tables

COPY_MARK = "z0000"  # wherever this is in an original's text, a copy has its own number
SPAN = 30 * DAY
# In the order of their foreign keys.
COPIED = (
    tables.orders,
    tables.holds,
    search.search_terms,
    search.filter_terms,
    tables.events,
    tables.attempts,
    tables.payments,
    tables.cases,
)
copies = Table(
    "copies",
    MetaData(),
    Column("n", BigInteger, primary_key=True),
    Column("mark", Text),
    Column("backwards", Text),
    Column("later", BigInteger),
    prefixes=["TEMPORARY"],
)


def multiply(url, times):
    engine = create_engine(url)
    with engine.begin() as connection:
        on_postgres = engine.name == "postgresql"
        connection.exec_driver_sql(
            "SET work_mem = '512MB'" if on_postgres else "PRAGMA cache_size = -1000000"
        )
        connection.execute(delete(operations.instances))  # or a later start would count as after an outage
        if times > 1:
            _multiply(connection, times, on_postgres)
    engine.dispose()


def count_for_reports(url):
    """Afresh, as after an upgrade. Otherwise that work would go on during every scenario."""

    def forget(tx):
        tx.execute(delete(reports.report_entries))
        tx.execute(delete(reports.report_sums))
        last_order = select(func.coalesce(func.max(tables.orders.c.id), 0)).scalar_subquery()
        tx.execute(
            update(reports.report_progress).values(events_through=NEWEST.scalar_subquery(), older=last_order)
        )

    with closing(Database(url)) as database:
        database.write(forget, seconds=None)
        while counting.count_a_slice(database, through=0, size=5_000):
            pass


def _multiply(connection, times, on_postgres):
    step = SPAN // times
    copies.create(connection)
    connection.execute(
        insert(copies),
        [
            {"n": n, "mark": f"z{n:04}", "backwards": f"z{n:04}"[::-1], "later": n * step}
            for n in range(1, times)
        ],
    )
    last_order, newest = connection.execute(
        select(func.max(tables.orders.c.id), func.max(tables.orders.c.created_at))
    ).one()
    for table in COPIED:
        # The originals have the lowest ids, so they become the oldest.
        if aged := {column: column - (times - 1) * step for column in table.c if _is_moment(column)}:
            connection.execute(update(table).values(aged))
        _copy_rows(connection, table, last_order, on_postgres)
    stock = tables.stock.c
    sold = ON_HAND - stock.on_hand
    connection.execute(update(tables.stock).values(held=stock.held * times, on_hand=ON_HAND - sold * times))
    # The product folds these into its totals and its series when it starts.
    tallies = operations.tallies.c
    counts = dict(connection.execute(select(tallies.name, tallies.value).where(tallies.period == 0)).all())
    earlier = [{"at": newest - n * step, "counts": counts} for n in range(1, times)]
    connection.execute(insert(operations.tally_log), earlier)


def _copy_rows(connection, table, last_order, on_postgres):
    serial = table.autoincrement_column
    last_id = None if serial is None else connection.scalar(select(func.coalesce(func.max(serial), 1)))
    values = {column.name: _copied(column, last_id, last_order, on_postgres) for column in table.c}
    rows = select(*values.values()).select_from(table.join(copies, true()))
    if "order_id" in table.c:
        rows = rows.where(table.c.order_id.is_not(None))
    in_key_order = rows.order_by(*(values[column.name] for column in table.primary_key))
    connection.execute(insert(table).from_select(list(values), in_key_order))
    if on_postgres and serial is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(select(func.setval(sequence, func.max(serial))))


def _copied(column, last_id, last_order, on_postgres):
    if column.name == "id":
        return column + copies.c.n * last_id if last_id else column.concat(copies.c.mark)
    if column.name == "order_id":
        return column + copies.c.n * last_order
    if column.name == "rank":
        return column - copies.c.n * last_order
    if _is_moment(column):
        return column + copies.c.later
    if column is search.search_terms.c.term:
        forwards = func.replace(column, COPY_MARK, copies.c.mark)
        backwards = func.replace(column, COPY_MARK[::-1], copies.c.backwards)
        return case((column.startswith(BACKWARDS), backwards), else_=forwards)
    if isinstance(column.type, Text | JSON):
        text = func.replace(cast(column, Text), COPY_MARK, copies.c.mark)
        return cast(text, column.type) if on_postgres else text
    return column


def _is_moment(column):
    return column.name in ("at", "deadline") or column.name.endswith(("_at", "_until"))
