"""Holding a statement's lines against our payments and refunds. It only reads."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from webapp.clock import DAY
from webapp.orders.model import Refund, RefundKind
from webapp.orders.records import REFUNDS
from webapp.payments import attempts, deleted
from webapp.providers.protocol import Cause, RefundState
from webapp.providers.statements.protocol import PAYMENT, REFUND
from webapp.statements.model import LINES, Found, Statement, StoredLine, is_current
from webapp.store.database import Transaction
from webapp.store.sets import among, listed
from webapp.store.tables.orders import orders, payments, refunds
from webapp.store.tables.statements import statement_lines, statements

# Accounts and statements are told apart afterwards, so that no planner prefers their indexes.
_PAYMENT = select(
    *payments.c["transaction_id", "account", "amount", "currency", "order_id", "id", "reference"]
)
_BY_TRANSACTION = _PAYMENT.where(among(payments.c.transaction_id, listed("keys")))
_BY_ORDER = _PAYMENT.where(among(payments.c.order_id, listed("keys")))
_BY_NUMBER = select(orders.c.number, orders.c.id).where(among(orders.c.number, listed("keys")))
_REFUNDS = REFUNDS.select.where(among(refunds.c.payment_id, listed("keys")))
_OF_TRANSACTIONS = among(statement_lines.c.transaction_id, listed("keys"))
_LINES = LINES.select.where(_OF_TRANSACTIONS)
_PLACES = select(*statement_lines.c["transaction_id", "statement_id"]).where(
    _OF_TRANSACTIONS, statement_lines.c.kind == PAYMENT, statement_lines.c.found != Found.ONLY_OURS
)


class Paid(NamedTuple):
    """As much of one of our payments as matching needs."""

    transaction_id: str
    account: str | None
    amount: int
    currency: str
    order_id: int | None
    id: str
    reference: str


class Verdict(NamedTuple):
    found: Found
    order_id: int | None = None
    payment: Paid | None = None  # of the line's transaction
    ours: tuple[int, str] | None = None  # our amount and currency, where they differ


class Matcher:
    def __init__(self, tx: Transaction, statement: Statement, *, gives_our_refund_ids: bool) -> None:
        self._tx, self._statement, self._gives_our_refund_ids = tx, statement, gives_our_refund_ids
        self._account = statement.account

    def judge(self, lines: Sequence[StoredLine]) -> list[Verdict]:
        """The provider's lines, stored or about to be. A gateway's refund may be given its payment's id."""
        known = self.payments(line.transaction_id for line in lines)
        owners = self._owners({line.reference for line in lines if line.transaction_id not in known})
        of_refunds = [line for line in lines if line.kind == REFUND]
        self._find_by_reference([line for line in of_refunds if not line.refund_id], known, owners)
        refunded, _ = self._pair_refunds(known, of_refunds) if of_refunds else ({}, None)
        verdicts = []
        for line in lines:
            if (payment := known.get(line.transaction_id)) is None:
                verdicts.append(Verdict(Found.ONLY_THEIRS, owners.get(line.reference)))
                continue
            ours = self._paid(payment, line) if line.kind == PAYMENT else refunded.get(line.key)
            if ours == (line.amount, line.currency):
                verdicts.append(Verdict(Found.MATCHED, payment.order_id, payment))
            else:
                found = Found.DIFFERENT if ours else Found.ONLY_THEIRS
                verdicts.append(Verdict(found, payment.order_id, payment, ours))
        return verdicts

    def unlisted(self, ours: Sequence[StoredLine]) -> list[StoredLine]:
        """Of lines made from our own records: those that still stand, and that no statement has."""
        paid = self._unlisted_payments([line.transaction_id for line in ours if line.kind == PAYMENT])
        of_refunds = [line for line in ours if line.kind == REFUND]
        known = self.payments(paid | {line.transaction_id for line in of_refunds})
        _, refunded = self._pair_refunds(known, of_refunds)
        return [
            line
            for line in ours
            if (line.refund_id in refunded if line.kind == REFUND else line.transaction_id in paid)
            and line.transaction_id in known
        ]

    def _unlisted_payments(self, transaction_ids: Collection[str]) -> set[str]:
        current = self._current()
        listed = self._tx.execute(_PLACES, {"keys": transaction_ids}).all()
        return set(transaction_ids) - {name for name, statement_id in listed if statement_id in current}

    def deleted(self, transaction_ids: Collection[str]) -> set[str]:
        """The payments that we had, until their orders were deleted."""
        counted = deleted.counted(self._tx, self._account, transaction_ids)
        return {name for kind, name in counted if kind == PAYMENT}

    def repeats(self, transaction_ids: Collection[str]) -> set[str]:
        """The payments that this statement has already."""
        listed = self._tx.execute(_PLACES, {"keys": transaction_ids}).all()
        return {name for name, statement_id in listed if statement_id == self._statement.id}

    def payments(self, transaction_ids: Iterable[str]) -> dict[str, Paid]:
        """The shop's report of a transaction counts, unless the provider has told us of it too."""
        found = list(map(Paid._make, self._tx.execute(_BY_TRANSACTION, {"keys": transaction_ids}).all()))
        reported = {it.transaction_id: it for it in found if it.account is None}
        return reported | {it.transaction_id: it for it in found if it.account == self._account}

    def _owners(self, references: set[str]) -> dict[str, int]:
        if not references:
            return {}
        by_number = dict(self._tx.execute(_BY_NUMBER, {"keys": references}).all())
        return by_number | attempts.owners(self._tx, self._account, references)

    def _find_by_reference(
        self, lines: Sequence[StoredLine], known: dict[str, Paid], owners: dict[str, int]
    ) -> None:
        """A gateway may give a refund's own id as its transaction_id."""
        lost = [line for line in lines if line.transaction_id not in known and line.reference in owners]
        if not lost:
            return
        rows = self._tx.execute(_BY_ORDER, {"keys": {owners[line.reference] for line in lost}})
        by_reference = {row.reference: Paid(*row) for row in rows if row.account == self._account}
        for line in lost:
            if payment := by_reference.get(line.reference):
                line.refund_id, line.transaction_id = line.transaction_id, payment.transaction_id
                known[payment.transaction_id] = payment

    def _paid(self, payment: Paid, line: StoredLine) -> tuple[int, str]:
        if payment.amount <= line.amount or not payment.account:
            return payment.amount, payment.currency
        # We keep a payment's first amount, and book what was then not taken as having gone back.
        not_taken = [each.amount for each in self._refunds([payment.id]) if _was_never_taken(each)]
        return payment.amount - sum(not_taken), payment.currency

    def _pair_refunds(
        self, known: dict[str, Paid], lines: Sequence[StoredLine]
    ) -> tuple[dict[tuple[int, int], tuple[int, str]], set[str]]:
        """For these lines' payments: our sum for each line, and our refunds that have no line."""
        names = {line.transaction_id for line in lines} & known.keys()
        if not names:
            return {}, set()
        current = self._current()
        stored = (line for line in LINES.load(self._tx, _LINES, keys=names) if line.statement_id in current)
        theirs: defaultdict[str, dict[tuple[int, int], StoredLine]] = defaultdict(dict)
        for line in (*stored, *lines):
            if line.kind == REFUND and line.found != Found.ONLY_OURS:
                theirs[line.transaction_id][line.key] = line
        ours = defaultdict(list)
        for refund in self._refunds([known[name].id for name in names]):
            if refund.kind in (RefundKind.OURS, RefundKind.AT_PROVIDER) and not _was_never_taken(refund):
                ours[refund.payment_id].append(refund)
        sums, unlisted = {}, set[str]()
        for name in names:
            in_order = sorted(theirs[name].values(), key=lambda line: (line.at, line.key))
            paired, left = self._pair(in_order, ours[known[name].id])
            sums.update(paired)
            unlisted.update(refund.id for refund in left)
        return sums, unlisted

    def _pair(
        self, lines: list[StoredLine], ours: list[Refund]
    ) -> tuple[dict[tuple[int, int], tuple[int, str]], list[Refund]]:
        """By id; then by amount; then by sum, since a running total tells us of several refunds as one."""
        sums = {}
        by_id = {refund.id.removeprefix(f"{self._account}:"): refund for refund in ours}
        for line in lines:
            if refund := by_id.pop(line.refund_id, None):
                sums[line.key] = refund.amount, refund.currency
        left = [refund for refund in by_id.values() if refund.state != RefundState.FAILED]
        pool = [refund for refund in left if lines and self._may_be_unnamed(refund, lines[0])]
        unnamed = [line for line in lines if line.key not in sums]
        for line in unnamed:
            if alike := next(
                (r for r in pool if (r.amount, r.currency) == (line.amount, line.currency)), None
            ):
                sums[line.key] = line.amount, line.currency
                pool.remove(alike)
                left.remove(alike)
        spare = sum(refund.amount for refund in pool if refund.kind == RefundKind.AT_PROVIDER)
        for line in unnamed:
            if line.key not in sums and pool and line.amount <= spare:
                sums[line.key], spare = (line.amount, pool[0].currency), spare - line.amount
        return sums, left

    def _may_be_unnamed(self, refund: Refund, first: StoredLine) -> bool:
        # One that was over long before these lines belongs to a statement that we do not hold.
        is_old = (refund.settled_at or first.at) < first.at - DAY
        return not (is_old or (refund.kind == RefundKind.OURS and self._gives_our_refund_ids))

    def _refunds(self, payment_ids: Collection[str]) -> list[Refund]:
        return REFUNDS.load(self._tx, _REFUNDS, keys=payment_ids)

    def _current(self) -> set[int]:
        """This statement, and those of the account's other days."""
        others = select(statements.c.id).where(
            statements.c.account == self._account, statements.c.day != self._statement.day, is_current
        )
        return {self._statement.id, *self._tx.execute(others).scalars()}


def _was_never_taken(refund: Refund) -> bool:
    return refund.id.endswith("/uncaptured") or refund.cause == Cause.CORRECTION
