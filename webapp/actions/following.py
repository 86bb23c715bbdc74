"""Taking in rows of the shop's table. Those that have not changed cost no write."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from zoneinfo import ZoneInfo

from webapp.clock import seconds
from webapp.orders.book import Book
from webapp.runtime.accounts import Account
from webapp.runtime.isolation import in_halves
from webapp.runtime.services import CHANGED, Services
from webapp.runtime.turns import let_others_run
from webapp.settings import ShopSettings
from webapp.shop import progress
from webapp.shop.connections import Row
from webapp.shop.progress import NotOurTurn, Progress
from webapp.shop.rows import BadRow, RowReader, by_order
from webapp.shop.statement import read_address
from webapp.store.database import Transaction
from webapp.verbs.following import SHOPS_TABLE, ShopOrder, leave_open, mirror

log = logging.getLogger(__name__)

PER_COMMIT = 100
REFUSED = "Refused: "


def row_reader(shop: ShopSettings, account: Callable[[str], Account]) -> RowReader:
    place = read_address(shop.database_url or "").database
    meaning = repr((place, shop.query, shop.timezone, shop.timeout_seconds, shop.look_back_days))
    return RowReader(
        hashlib.blake2b(meaning.encode(), digest_size=6).hexdigest(),
        ZoneInfo(shop.timezone) if shop.timezone else None,
        seconds(shop.timeout_seconds),
        lambda name, reference: account(name).new_attempt(reference),
    )


def take_in(services: Services, reader: RowReader, turn: Progress, rows: Sequence[Row]) -> None:
    grouped = list(by_order(rows).items())
    for start in range(0, len(grouped), PER_COMMIT):
        _take_in_some(services, reader, turn, dict(grouped[start : start + PER_COMMIT]))
        let_others_run()


def take_out(services: Services, turn: Progress, order_ids: Sequence[int]) -> None:
    """Unpaid orders that the query no longer gives."""

    def work(book: Book, some: Sequence[int]) -> None:
        progress.save(book.tx, turn)
        leave_open(book, some)

    for start in range(0, len(order_ids), PER_COMMIT):
        services.change(SHOPS_TABLE, work, order_ids[start : start + PER_COMMIT])
        let_others_run()


def _take_in_some(
    services: Services, reader: RowReader, turn: Progress, grouped: Mapping[str, Sequence[Row]]
) -> None:
    with services.database.read() as tx:
        digests, listed = progress.digests(tx, grouped), progress.problems_of(tx, grouped)
        news = {name: rows for name, rows in grouped.items() if digests.get(name) != reader.digest(rows)}
        known = progress.known_numbers(tx, news) if news else set()
    # What the verbs refused stands until its row changes. A row that was unreadable for a while is mended.
    problems = {name: text for name, text in listed.items() if name not in news and text.startswith(REFUSED)}
    changed = []
    for name, rows in news.items():
        if name in known or (reader.created_at(rows[0]) or turn.since) >= turn.since:
            try:
                changed.append(reader.order(rows))
            except BadRow as error:
                problems[name] = f"{error}."

    def work(book: Book, some: Sequence[ShopOrder]) -> dict[str, str]:
        progress.save(book.tx, turn)
        return mirror(book, reader.source, some)

    def commit(some: Sequence[ShopOrder]) -> None:
        refused = services.change(SHOPS_TABLE, work, some)
        problems.update({name: REFUSED + text for name, text in refused.items()})

    def give_up(row: ShopOrder, error: Exception) -> None:
        if isinstance(error, NotOurTurn):
            raise error
        problems[row.number] = f"Orderwatch failed on this row ({type(error).__name__})."
        if listed.get(row.number) != problems[row.number]:
            log.error("Following failed on the row at %s", row.position, exc_info=error)

    def list_problems(tx: Transaction) -> None:
        progress.save(tx, turn)
        progress.replace_problems(tx, grouped, problems)

    if changed:
        in_halves(changed, commit, give_up)
    if problems != listed:
        services.write_and_broadcast(list_problems, CHANGED)
