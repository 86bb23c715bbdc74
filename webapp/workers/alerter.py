"""Looks for what people should hear of, and tells them through one channel."""

import logging

from webapp.alerts import notices
from webapp.alerts.channels import Channel
from webapp.alerts.wording import SHOP_KEY, Trouble, Wording, backlog_key, provider_key
from webapp.clock import SECOND, Instant
from webapp.queries import stats
from webapp.runtime import backlogs, clock_steps
from webapp.runtime.services import Services
from webapp.statements import troubles as statement_troubles
from webapp.webhooks import endpoints

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 5.0
BEHIND = 30 * SECOND


class Alerter:
    def __init__(self, services: Services, url: str) -> None:
        self._services = services
        self._channel = Channel(url)
        self._wording = Wording(services.settings.alert_language, services.settings.public_url)
        self._enrolled = False
        self._was_behind = False
        self._were_queueing: set[str | None] = set()
        self._failure: str | None = None

    def step(self) -> None:
        write, channel_id = self._services.database.write, self._channel.id
        horizon = self._services.feed.horizon()
        if not self._enrolled:
            write(lambda tx: notices.enrol(tx, channel_id, horizon))
            self._enrolled = True
        seen, wording = self._troubles(), self._wording
        if notice := write(
            lambda tx: notices.claim(tx, channel_id, seen, self._has_mended, horizon, wording)
        ):
            self._tell(notice)

    def _tell(self, notice: notices.Notice) -> None:
        channel, write = self._channel, self._services.database.write
        failure = channel.send(self._wording.signed(notice.message))
        if failure is None:
            write(lambda tx: notices.sent(tx, channel.id, notice))
        else:
            write(lambda tx: notices.failed(tx, channel.id))
            if failure != self._failure:
                log.warning(
                    "An alert could not be sent to %s://, and will be retried: %s", channel.scheme, failure
                )
        self._failure = failure

    def _troubles(self) -> list[Trouble]:
        wording, shop = self._wording, self._services.shop.breaker
        found = [wording.shop_down(shop.last_error or "")] if shop.open else []
        with self._services.database.read() as tx:
            lag = stats.closing_lag(tx)
            found += [wording.clock_stepped(step.size)] if (step := clock_steps.recent(tx)) else []
            found += [wording.endpoint_failing(it) for it in endpoints.in_use(tx) if it.is_failing(tx.now)]
            found += statement_troubles.current(self._services, tx, wording)
            queueing = [it for it in backlogs.current(self._services, tx) if it.duration > BEHIND]
        # Twice running, because an order that arrives overdue, or a pause that ends, is a moment of long lag.
        if lag > BEHIND and self._was_behind:
            found.append(wording.closing_behind(lag))
        self._was_behind = lag > BEHIND
        found += [wording.backlog(it) for it in queueing if it.account in self._were_queueing]
        self._were_queueing = {it.account for it in queueing}
        down = (account for account in self._services.accounts.values() if account.breaker.open)
        return found + [wording.provider_down(it.name, it.breaker.last_error or "") for it in down]

    def _has_mended(self, key: str, last_seen_at: Instant) -> bool:
        """Who was down is back only on answering: an instance that has just started knows nothing."""
        if any(backlog_key(name) == key and it.breaker.open for name, it in self._services.callees.items()):
            return False  # the backlog has only given way to an outage
        ago = (self._services.now() - last_seen_at) / SECOND
        if key == SHOP_KEY:
            return self._services.shop.breaker.answered_within(ago)
        accounts = (it for it in self._services.accounts.values() if provider_key(it.name) == key)
        return all(account.breaker.answered_within(ago) for account in accounts)
