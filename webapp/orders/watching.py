"""Watching only: providers are queried, and nothing is closed or refunded anywhere."""

from sqlalchemy import exists, select, update

from webapp.orders.model import Status
from webapp.store.database import Transaction
from webapp.store.tables.following import following
from webapp.store.tables.orders import orders, status_time
from webapp.store.tables.webhooks import webhook_endpoints

SHOP_IS_ASKED = exists().where(webhook_endpoints.c.asks.is_not(None))
_ASKED = select(SHOP_IS_ASKED)


def shop_is_asked(tx: Transaction) -> bool:
    return bool(tx.execute(_ASKED).scalar())


class Watch:
    """Whether this installation only watches. A row can be stale, so a followed shop must be asked."""

    def __init__(self, *, by_setting: bool, follows: bool) -> None:
        self.by_setting = by_setting
        self.last_seen = by_setting  # for what a page offers; the rules ask `applies`
        self._followed: bool | None = follows or None

    def followed(self, tx: Transaction) -> bool:
        """Also once the settings are removed: that must not close the orders which they brought in."""
        if self._followed is None:
            self._followed = tx.execute(select(following.c.id)).first() is not None
        return self._followed

    def applies(self, tx: Transaction) -> bool:
        self.last_seen = self.by_setting or (self.followed(tx) and not shop_is_asked(tx))
        return self.last_seen


def make_overdue_due(tx: Transaction) -> None:
    """On going live. While watching, the timers of overdue orders were put off."""
    put_off = select(orders.c.id).where(
        orders.c.status == Status.PENDING,
        status_time <= tx.now,
        orders.c.close_wanted_at.is_(None),
        orders.c.close_due_at > tx.now,
    )
    ids = put_off.order_by(orders.c.id).with_for_update(key_share=True)
    tx.execute(update(orders).where(orders.c.id.in_(ids)).values(close_due_at=orders.c.deadline))
