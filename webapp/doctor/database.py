"""The database: whether it answers, has this release's schema, and keeps its promises."""

from collections.abc import Iterator
from contextlib import closing

from sqlalchemy import delete, exc, false, func, select, text

from webapp.clock import MINUTE, SECOND, host_now
from webapp.doctor import connections, invariants, shop
from webapp.doctor.findings import Finding, fault, note, ok
from webapp.operator_errors import explain
from webapp.queries import stats
from webapp.runtime import presence
from webapp.runtime.services import open_database, watch_of
from webapp.settings import Settings
from webapp.store.database import Database, DatabaseUnavailable, Transaction
from webapp.store.engines import is_pooled
from webapp.store.migrate import NewerSchema, versions
from webapp.store.tables.operations import instances
from webapp.store.tables.orders import questions
from webapp.webhooks import endpoints

RESTORE = "Restore a backup."
_WAITING_FOR_THE_SHOP = select(func.count()).where(questions.c.waiting)


def examine(settings: Settings) -> Iterator[Finding]:
    try:
        with closing(open_database(settings)) as database:
            yield from _examine(database, settings)
    except NewerSchema as error:
        yield fault(str(error), "Run that release, or restore a backup from before it.")
    except exc.ProgrammingError as error:
        yield fault(f"The tables are not as expected: {str(error.orig).splitlines()[0]}", RESTORE)
    except (DatabaseUnavailable, OSError) as error:
        remedy = (
            "Check ORDERWATCH_DATABASE_URL and its server; for SQLite, the folder's rights and free space."
        )
        yield fault(explain(error), f"{remedy} If the data is damaged, restore a backup.")


def _examine(database: Database, settings: Settings) -> Iterator[Finding]:
    if database.file and not database.file.exists():
        yield note(f"There is no database yet; `orderwatch serve` will create {database.file}")
        yield from shop.examine(None, watching=settings.watch_only or bool(settings.shop.query))
        return
    with database.read() as tx:
        yield from _postgres(tx) if tx.on_postgres else _sqlite(tx)
        stored, needed = versions(tx)
        if stored != needed:
            yield note(f"Migrations up to {needed} have yet to run; `orderwatch serve` runs them")
            return
        yield ok(f"Migrations are up to date, at {stored}")
        yield _closing(tx)
        yield from invariants.check(tx)
        endpoint, waiting = endpoints.asking(tx), tx.execute(_WAITING_FOR_THE_SHOP).scalar_one()
        receivers, watching = endpoints.in_use(tx), watch_of(settings).applies(tx)
    yield _writing(database)
    yield from shop.examine(endpoint, waiting, watching=watching)  # not while a transaction is open
    yield from connections.examine_endpoints(receivers)


def _writing(database: Database) -> Finding:
    """As the server would, but to no row."""
    try:
        database.write(lambda tx: tx.execute(delete(instances).where(false())))
    except (DatabaseUnavailable, exc.InternalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        return fault(f"The database takes no writes: {cause}", "Use the primary, as the tables' owner.")
    return ok("The database takes writes")


def _postgres(tx: Transaction) -> Iterator[Finding]:
    skew = abs(tx.now - host_now())
    yield ok("The database (PostgreSQL) answers")
    if is_pooled(tx.connection):
        yield ok("It is reached through a pooler, so each setting lasts for one transaction")
    if skew > 5 * SECOND:
        yield note(
            f"This machine's clock is {skew // SECOND} s from the database's, which decides what is due"
        )
    for setting in ("fsync", "synchronous_commit"):
        if tx.execute(select(func.current_setting(setting))).scalar() == "off":
            yield note(f"PostgreSQL has {setting} off, so a power cut can lose acknowledged orders")


def _sqlite(tx: Transaction) -> Iterator[Finding]:
    verdict = tx.execute(text("PRAGMA quick_check(1)")).scalar()
    if verdict == "ok":
        yield ok("The database (SQLite) is intact")
    else:
        yield fault(f"The database file is damaged: {verdict}", RESTORE)


def _closing(tx: Transaction) -> Finding:
    seen_at = tx.execute(select(func.max(instances.c.seen_at))).scalar() or 0
    if seen_at < tx.now - 3 * presence.BEAT_EVERY:
        return note("No instance is serving, so no order closes until one starts")
    if (lag := stats.closing_lag(tx)) > MINUTE:
        return note(f"Closing is {lag // SECOND} s behind; if that does not shrink, read the instances' logs")
    return ok("An instance has been serving in the last few seconds")
