"""Asking the provider about lines that we lack. A file alone books no money: only this answer does."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import gevent

from webapp.clock import HOUR, Instant
from webapp.orders.book import Book
from webapp.orders.model import Source as Heard
from webapp.orders.schedule import back_off
from webapp.payments.callbacks import record_callback
from webapp.providers.protocol import Answer, NoAnswer, OwnFault, Unavailable
from webapp.providers.statements.protocol import PAYMENT, Line, News, Source
from webapp.runtime.accounts import Account
from webapp.runtime.services import Services
from webapp.statements.kinds import kind_of
from webapp.statements.model import Outcome, StoredLine, save_line

log = logging.getLogger(__name__)

TRIES = 3  # for one line, while the account as a whole answers
SHARE_OF_RATE = 0.5  # the rest is left for closing

Result = News | NoAnswer


class Asker:
    def __init__(self, services: Services, account: Account) -> None:
        self._services, self._account = services, account

    @cached_property
    def source(self) -> Source | None:
        connect = kind_of(self._services, self._account.name).source
        return connect(self._services.settings.providers[self._account.name]) if connect else None

    @property
    def at_once(self) -> int:
        """As many as the rate lets through in a second or two."""
        return max(min(int(self._account.rate), 50), 1)

    def pace(self) -> None:
        while not self._account.rate_limit.take(1):
            gevent.sleep(1 / self._account.rate)

    def ask(self, lines: Sequence[Line]) -> list[Result]:
        calls = []
        try:
            for line in lines:
                calls.append(gevent.spawn(self._ask, line))
                gevent.sleep(1 / (SHARE_OF_RATE * self._account.rate))
            return [call.get() for call in calls]
        finally:
            gevent.killall(calls)

    def _ask(self, line: Line) -> Result:
        provider = self._account.provider
        try:
            if provider.reference_fault(line.reference):
                return []
            if self.source:
                return self.source.ask(line, self.pace)
            self.pace()
            return [provider.query(line.reference)]
        except NoAnswer as error:
            return error
        except Exception as error:
            log.exception("The adapter for %s failed", self._account.name)
            return OwnFault(error)

    def record(self, book: Book, lines: Sequence[StoredLine], results: Sequence[Result]) -> None:
        """The answers go the way that a callback does, which has no need of an attempt."""
        news = [item for result in results if not isinstance(result, NoAnswer) for item in result]
        times = {line.transaction_id: line.at for line in lines if line.kind == PAYMENT}
        about_money = [
            _dated(it, times) if isinstance(it, Answer) else it
            for it in news
            if not isinstance(it, Answer) or it.money or it.closed_means_refunded
        ]
        record_callback(book, self._account.policy, list(dict.fromkeys(about_money)), Heard.CHECK)
        for line, result in zip(lines, results, strict=True):
            after = replace(line, outcome=Outcome.ASKED, due_at=0, remark=None)
            if isinstance(result, NoAnswer):
                after.failures, after.remark = (line.failures or 0) + 1, str(result)
                if isinstance(result, Unavailable) or after.failures < TRIES:
                    after.outcome = Outcome.ASKING
                    after.due_at = book.now + back_off(line.reference, after.failures + 1, HOUR)
            save_line(book.tx, after)


def _dated(answer: Answer, times: dict[str, Instant]) -> Answer:
    """Stripe's answer has no time, and the money would count on the day that we asked."""
    if answer.money is None or answer.money.paid_at is not None:
        return answer
    return replace(answer, money=replace(answer.money, paid_at=times.get(answer.money.transaction_id)))
