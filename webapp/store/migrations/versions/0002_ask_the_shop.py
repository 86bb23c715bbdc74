"""Ask the shop"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "questions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("waiting", sa.Boolean(), nullable=False),
        sa.Column("unanswered", sa.Boolean(), nullable=False),
        sa.Column("tried_at", sa.BigInteger(), nullable=True),
        sa.Column("requery_at", sa.BigInteger(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("questions_order_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("questions_pk")),
        sa.UniqueConstraint("order_id", name=op.f("questions_order_id_unique")),
        postgresql_with={"autovacuum_vacuum_threshold": 50000, "autovacuum_vacuum_scale_factor": 0.005},
    )
    op.create_index(
        "questions_to_ask",
        "questions",
        ["priority", "due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.add_column("attempts", sa.Column("withdrawn_at", sa.BigInteger(), nullable=True))
    op.add_column("orders", sa.Column("shop_agrees", sa.Boolean(), nullable=True))
    op.add_column("webhook_endpoints", sa.Column("asks", sa.Boolean(), nullable=True))
    op.create_index("webhook_endpoints_one_asks", "webhook_endpoints", ["asks"], unique=True)
