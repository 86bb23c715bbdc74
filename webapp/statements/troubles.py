"""What people should be alerted to: a difference, or a statement that does not come."""

from collections.abc import Iterator

from sqlalchemy import exists, or_

from webapp.alerts.wording import Trouble, Wording
from webapp.clock import MINUTE
from webapp.runtime.services import Services
from webapp.statements import accounts, fetching, listing
from webapp.statements.model import STATEMENTS, Outcome, Stage, is_current
from webapp.store.database import Transaction
from webapp.store.tables.statements import statement_lines, statements

# Money that was found and booked needs nobody, but a lost callback is worth knowing of.
WORTH_TELLING_FOR = 2 * MINUTE


def current(services: Services, tx: Transaction, wording: Wording) -> Iterator[Trouble]:
    for name in services.accounts:
        if days := fetching.missing_days(services, tx, name, fetching.LATE_AFTER):
            row = accounts.read(tx, name)
            if row and row.fetch_error:  # else it has yet to be tried
                yield wording.statement_missing(name, days, row.fetch_error)
    line = statement_lines.c
    unexplained = exists().where(
        line.statement_id == statements.c.id,
        line.due_at.is_not(None),
        line.outcome.in_((Outcome.CASE, Outcome.ASKING)),
    )
    just_booked = (statements.c.booked > 0) & (statements.c.done_at > tx.now - WORTH_TELLING_FOR)
    differing = STATEMENTS.select.where(
        is_current, statements.c.stage == Stage.DONE, or_(just_booked, unexplained)
    )
    for it in STATEMENTS.load(tx, differing):
        left = listing.unsettled(tx, it)
        yield wording.statement_differs(
            it.account, it.day, it.booked, left[Outcome.CASE] + left[Outcome.ASKING]
        )
