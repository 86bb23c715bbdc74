"""Fetching each day's statement once it is ready, and those of days that were missed."""

import hashlib
import logging
import time
from collections.abc import Iterator
from datetime import date, timedelta
from typing import IO

from sqlalchemy import exists, select

from webapp.clock import DAY, HOUR, MINUTE, Duration, to_datetime
from webapp.providers.protocol import NoAnswer, Unavailable
from webapp.providers.statements import download
from webapp.providers.statements.protocol import Download, NoStatement
from webapp.refusals import Refusal
from webapp.runtime.accounts import Account
from webapp.runtime.services import CHANGED, Services
from webapp.statements import accounts, loading
from webapp.statements.asking import Asker
from webapp.statements.files import packing
from webapp.statements.kinds import kind_of
from webapp.statements.model import is_current, start_of
from webapp.store.database import Transaction
from webapp.store.tables.orders import payment_time, payments
from webapp.store.tables.statements import statements
from webapp.webhooks import addresses

log = logging.getLogger(__name__)

KEPT_DAYS = 88  # WeChat Pay keeps a statement for three months
TRY_EVERY = 15 * MINUTE
LATE_AFTER = 4 * HOUR  # it should have been ready
LONGEST_DOWNLOAD_SECONDS = 600


def missing_days(services: Services, tx: Transaction, account: str, late_by: Duration = 0) -> list[date]:
    """Oldest first. A file that was uploaded before its day was over does not count."""
    kind = kind_of(services, account)
    if kind.source is None:
        return []
    zone = kind.layout.zone
    first = to_datetime(max(accounts.began_at(tx, account), tx.now - KEPT_DAYS * DAY)).astimezone(zone).date()
    last = to_datetime(tx.now - DAY - kind.ready_after - late_by).astimezone(zone).date()
    whole = statements.c.received_at >= statements.c.starts_at + DAY
    held = select(statements.c.day).where(statements.c.account == account, statements.c.day >= str(first))
    have = set(tx.execute(held.where(is_current, whole)).scalars())
    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    return [day for day in days if str(day) not in have]


class Fetcher:
    def __init__(self, services: Services, account: Account, asker: Asker) -> None:
        self._services, self._account, self._asker = services, account, asker

    def fetch_missing(self) -> None:
        services, name = self._services, self._account.name
        with services.database.read() as tx:
            row, days = accounts.read(tx, name), missing_days(services, tx, name)
        if row and not (days and row.fetch_at <= services.now()):
            return
        if not services.database.write(lambda tx: self._claim(tx, days)):
            return
        error = None
        for day in days:
            try:
                self._fetch(day)
            except (NoAnswer, Refusal) as fault:
                error = f"{day}: {fault}"
                log.warning("The statement of %s could not be fetched: %r", name, error)
                if isinstance(fault, Unavailable):
                    break
        services.write_and_broadcast(lambda tx: accounts.save(tx, name, fetch_error=error), CHANGED)

    def _claim(self, tx: Transaction, days: list[date]) -> bool:
        if accounts.lock(tx, self._account.name).fetch_at > tx.now or not days:
            return False
        accounts.save(tx, self._account.name, fetch_at=tx.now + TRY_EVERY)
        return True

    def _fetch(self, day: date) -> None:
        services, account = self._services, self._account
        layout = loading.layout_for(services, account, day)
        assert self._asker.source
        try:
            found = self._asker.source.statement(day, self._asker.pace)
        except NoStatement:
            if not self._was_quiet(day):
                raise
            found = iter(())
        if not isinstance(found, Download):
            loading.load(services, account.actor, account, layout, layout.sifted(found))
            return
        with packing.spooled(_downloaded(found)) as file:
            if found.sha1 and _sha1(file) != found.sha1:
                raise NoAnswer("the file does not have the checksum that the provider gave")
            loading.load(services, account.actor, account, layout, layout.lines(file))

    def _was_quiet(self, day: date) -> bool:
        """Alipay says the same of a statement that is not ready, so "none" is believed only when late."""
        services, name = self._services, self._account.name
        start = start_of(day, kind_of(services, name).layout.zone)
        # Nearer to midnight, the provider may have put a payment on the neighbouring day.
        within = payment_time.between(start + 10 * MINUTE, start + DAY - 10 * MINUTE)
        with services.database.read() as tx:
            is_late = day in missing_days(services, tx, name, LATE_AFTER - HOUR)
            return (
                is_late
                and not tx.execute(select(exists().where(payments.c.account == name, within))).scalar()
            )


def _downloaded(it: Download) -> Iterator[bytes]:
    give_up_at = time.monotonic() + LONGEST_DOWNLOAD_SECONDS
    for piece in download.pieces(addresses.clean_url(it.url), it.headers, addresses.dial):
        if time.monotonic() > give_up_at:
            raise NoAnswer(f"the download took more than {LONGEST_DOWNLOAD_SECONDS} s")
        yield piece


def _sha1(file: IO[bytes]) -> str:
    return "".join(hashlib.file_digest(each, "sha1").hexdigest() for each in packing.files_in(file))
