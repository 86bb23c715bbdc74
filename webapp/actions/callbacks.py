"""Hearing a provider's callbacks."""

import logging
from collections.abc import Mapping, Sequence

from webapp.orders.book import Book
from webapp.orders.model import Actor
from webapp.payments import proven_accounts
from webapp.payments.callbacks import record_callback
from webapp.providers.protocol import Answer, BadCallback, RefundNotice, Reply
from webapp.runtime.accounts import Account
from webapp.runtime.services import Services
from webapp.runtime.shared_commit import SharedCommit

log = logging.getLogger(__name__)


class Callbacks:
    def __init__(self, services: Services, account: Account) -> None:
        self._services = services
        self._account = account
        self._commits = SharedCommit(self._commit)

    def hear(self, headers: Mapping[str, str], body: bytes) -> Reply:
        """It is acknowledged only once it is stored; any other failure is raised, so that it comes again."""
        account = self._account
        try:
            news = account.provider.read_callback(headers, body)
        except BadCallback as refusal:
            log.warning("Refused a callback for %s: %r", account.name, str(refusal))
            return account.provider.callback_reply(refusal)
        if news:
            self._commits.join(account.actor, news, len(news))
        return account.provider.callback_reply(None)

    def _commit(self, actor: Actor, news: Sequence[Answer | RefundNotice]) -> list[None]:
        self._services.change(actor, self._record, news)
        self._account.proven = True
        return [None] * len(news)

    def _record(self, book: Book, news: Sequence[Answer | RefundNotice]) -> None:
        if not self._account.proven:  # a verified callback shows that the settings name the right merchant
            proven_accounts.prove(book.tx, self._account.identity)
        record_callback(book, self._account.policy, news)
