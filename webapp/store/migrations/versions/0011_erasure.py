"""Erasure, and what is kept of deleted orders"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("orders", sa.Column("erased_at", sa.BigInteger(), nullable=True))
    op.create_table(
        "deleted_orders",
        sa.Column("number", key, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("deleted_orders_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "deleted_money",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("number", key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("account", key, nullable=True),
        sa.Column("their_id", key, nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("deleted_money_pk")),
    )
    op.create_index("deleted_money_by_their_id", "deleted_money", ["their_id"])
    op.create_index("deleted_money_by_time", "deleted_money", ["at"])
