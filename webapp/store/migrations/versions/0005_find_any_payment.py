"""Find any payment

The terms of stored orders are made again in the background, so that new orders do not wait for them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.drop_table("search_terms")
    op.create_table(
        "search_terms",
        sa.Column("term", KEY, nullable=False),
        sa.Column("rank", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("term", "rank", name=op.f("search_terms_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("search_terms_by_order", "search_terms", ["rank", "term"])
    op.create_table(
        "filter_terms",
        sa.Column("term", KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("term", "created_at", "order_id", name=op.f("filter_terms_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "payment_terms",
        sa.Column("term", KEY, nullable=False),
        sa.Column("payment_id", KEY, nullable=False),
        sa.ForeignKeyConstraint(
            ["payment_id"], ["payments.id"], name=op.f("payment_terms_payment_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("term", "payment_id", name=op.f("payment_terms_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("payment_terms_by_payment", "payment_terms", ["payment_id"])
    op.create_table(
        "unindexed",
        sa.Column("orders_up_to", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("references_from", KEY, nullable=True),
        sa.PrimaryKeyConstraint("orders_up_to", name=op.f("unindexed_pk")),
    )
    op.execute(
        """INSERT INTO unindexed SELECT coalesce((SELECT max(id) FROM orders), 0), ''
           WHERE EXISTS (SELECT 1 FROM orders) OR EXISTS (SELECT 1 FROM payments)"""
    )
    paid, returned = sa.text("coalesce(paid_at, received_at)"), sa.text("coalesce(settled_at, requested_at)")
    op.create_index(
        "payments_by_time",
        "payments",
        [paid, "account", "currency", "amount"],
        postgresql_include=["paid_at", "received_at", "source"],
    )
    op.create_index("payments_by_account", "payments", ["account", paid])
    op.create_index("refunds_by_time", "refunds", [returned])
    op.create_index("refunds_by_account", "refunds", ["account", returned])
