from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from webapp.store.tables.base import Json, Key, Micros, Serial, metadata, partial_index

statement_accounts = Table(
    "statement_accounts",
    metadata,
    Column("account", Key, primary_key=True),
    Column("first_seen_at", Micros, nullable=False),
    Column("fetch_at", Micros, nullable=False),  # the earliest time for the next try
    Column("fetch_error", Text),
    Column("checker", Text),  # the instance that holds the lease
    Column("leased_until", Micros, nullable=False),
)

statements = Table(
    "statements",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("account", Key, nullable=False),
    Column("day", Key, nullable=False),  # YYYY-MM-DD, in the provider's time zone
    Column("starts_at", Micros, nullable=False),
    Column("stage", Text, nullable=False),
    Column("digest", Text, nullable=False),  # of its lines, so that a file saved again has the same
    Column("actor", Text, nullable=False),
    Column("received_at", Micros, nullable=False),
    Column("has_payments", Boolean, nullable=False),
    Column("has_refunds", Boolean, nullable=False),
    Column("length", Integer, nullable=False),  # the provider's lines; those that only we have follow them
    Column("matched", Integer, nullable=False),
    Column("only_theirs", Integer, nullable=False),
    Column("only_ours", Integer, nullable=False),
    Column("different", Integer, nullable=False),
    Column("booked", Integer, nullable=False),  # lines that we lacked, and that the provider then confirmed
    Column("done_at", Micros),
    Column("replaced_by", BigInteger),
    Column("sums", Json),  # added up as the lines were stored, so that no page has to
    Column("passed_over", Json),  # how many lines of each kind were no payment or refund
    Index("statements_by_day", "day", "account"),
    sqlite_autoincrement=True,  # the id of a load that was given up is never used again
)

# Written by the million, so with no foreign keys.
statement_lines = Table(
    "statement_lines",
    metadata,
    Column("statement_id", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("at", Micros, nullable=False),
    Column("reference", Key, nullable=False),
    Column("transaction_id", Key, nullable=False),
    Column("refund_id", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("found", Text, nullable=False),  # at first
    Column("outcome", Text),  # since; none for a line that matched
    Column("order_id", BigInteger),
    Column("our_amount", BigInteger),  # where it differs
    Column("our_currency", Text),
    Column("case_id", BigInteger),
    Column("due_at", Micros),  # set for as long as it is not settled
    Column("failures", Integer),
    Column("remark", Text),  # the provider's last error
    Index("statement_lines_by_transaction", "transaction_id"),
    sqlite_with_rowid=False,
)
_lines = statement_lines.c
partial_index(
    "statement_lines_apart",
    _lines.statement_id,
    _lines.found,
    _lines.position,
    where=_lines.outcome.is_not(None),
)
partial_index(
    "statement_lines_open",
    _lines.statement_id,
    _lines.outcome,
    _lines.due_at,
    where=_lines.due_at.is_not(None),
)
partial_index("statement_lines_by_order", _lines.order_id, where=_lines.order_id.is_not(None))
partial_index("statement_lines_by_case", _lines.case_id, where=_lines.case_id.is_not(None))
