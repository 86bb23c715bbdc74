"""What an admin has let Orderwatch decide by itself. A rule that is off has no row."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import delete, select, update

from webapp.clock import DAY, SECOND, Instant
from webapp.orders.model import Actor
from webapp.store.database import Transaction
from webapp.store.sets import insert_rows
from webapp.store.tables.operations import rules as table

REOPEN, REFUND, MORE_TIME = "reopen_late_payments", "refund_late_up_to", "seconds_after_outage"
MOST_SECONDS = 7 * DAY // SECOND


def actor(rule: str) -> Actor:
    return Actor(f"rule:{rule}")


@dataclass(frozen=True)
class Rules:
    """By the row's name: a rule's, or for refunds `refund_late_up_to:USD`."""

    values: dict[str, int] = field(default_factory=dict)
    since: dict[str, Instant] = field(default_factory=dict)

    def value_at(self, name: str, moment: Instant) -> int:
        """0 if it was off then. What was stuck before a rule was set may be in someone's hands."""
        return self.values[name] if self.since.get(name, moment + 1) <= moment else 0

    @property
    def late_money_since(self) -> Instant | None:
        return min((since for name, since in self.since.items() if name != MORE_TIME), default=None)

    def as_set(self) -> dict[str, Any]:
        limits = {name: value for name, value in sorted(self.values.items()) if name.startswith(REFUND)}
        return {
            REOPEN: REOPEN in self.values,
            REFUND: {name.partition(":")[2]: value for name, value in limits.items()},
            MORE_TIME: self.values.get(MORE_TIME, 0),
        }


def current(tx: Transaction) -> Rules:
    rows = tx.execute(select(table)).all()
    return Rules({row.name: row.value for row in rows}, {row.name: row.since for row in rows})


def store(tx: Transaction, rule: str, value: Any) -> None:
    given = {f"{rule}:{code}": most for code, most in value.items()} if rule == REFUND else {rule: value}
    wanted = {name: int(number) for name, number in given.items() if number}
    its = table.c.name.startswith(rule, autoescape=True)
    tx.execute(delete(table).where(its, table.c.name.not_in(wanted)))
    for name, number in wanted.items():
        insert_rows(tx, table, [{"name": name, "value": number, "since": tx.now}], skip_known=True)
        tx.execute(update(table).where(table.c.name == name).values(value=number))
