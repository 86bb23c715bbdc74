"""Check statements"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def where(condition: str) -> dict[str, Any]:
    return dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text(condition))


def upgrade() -> None:
    op.create_table(
        "statement_accounts",
        sa.Column("account", KEY, nullable=False),
        sa.Column("first_seen_at", sa.BigInteger(), nullable=False),
        sa.Column("fetch_at", sa.BigInteger(), nullable=False),
        sa.Column("fetch_error", sa.Text()),
        sa.Column("checker", sa.Text()),
        sa.Column("leased_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("account", name=op.f("statement_accounts_pk")),
    )
    op.create_table(
        "statement_lines",
        sa.Column("statement_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("reference", KEY, nullable=False),
        sa.Column("transaction_id", KEY, nullable=False),
        sa.Column("refund_id", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("found", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("order_id", sa.BigInteger()),
        sa.Column("our_amount", sa.BigInteger()),
        sa.Column("our_currency", sa.Text()),
        sa.Column("case_id", sa.BigInteger()),
        sa.Column("due_at", sa.BigInteger()),
        sa.Column("failures", sa.Integer()),
        sa.Column("remark", sa.Text()),
        sa.PrimaryKeyConstraint("statement_id", "position", name=op.f("statement_lines_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "statement_lines_apart",
        "statement_lines",
        ["statement_id", "found", "position"],
        **where("outcome IS NOT NULL"),
    )
    op.create_index("statement_lines_by_case", "statement_lines", ["case_id"], **where("case_id IS NOT NULL"))
    op.create_index(
        "statement_lines_by_order", "statement_lines", ["order_id"], **where("order_id IS NOT NULL")
    )
    op.create_index("statement_lines_by_transaction", "statement_lines", ["transaction_id"])
    op.create_index(
        "statement_lines_open",
        "statement_lines",
        ["statement_id", "outcome", "due_at"],
        **where("due_at IS NOT NULL"),
    )
    op.create_table(
        "statements",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("account", KEY, nullable=False),
        sa.Column("day", KEY, nullable=False),
        sa.Column("starts_at", sa.BigInteger(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("has_payments", sa.Boolean(), nullable=False),
        sa.Column("has_refunds", sa.Boolean(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("matched", sa.Integer(), nullable=False),
        sa.Column("only_theirs", sa.Integer(), nullable=False),
        sa.Column("only_ours", sa.Integer(), nullable=False),
        sa.Column("different", sa.Integer(), nullable=False),
        sa.Column("booked", sa.Integer(), nullable=False),
        sa.Column("done_at", sa.BigInteger()),
        sa.Column("replaced_by", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name=op.f("statements_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("statements_by_day", "statements", ["day", "account"])
