"""Sums for reports"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "report_entries",
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("source", KEY, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("lines", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("source_id", "source", "at", name=op.f("report_entries_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("report_entries_by_time", "report_entries", ["at", "source_id", "source"])
    op.create_table(
        "report_sums",
        sa.Column("period", sa.BigInteger(), nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("currency", KEY, nullable=False),
        sa.Column("name", KEY, nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("times", "amount", "units")),
        sa.PrimaryKeyConstraint("period", "kind", "start", "currency", "name", name=op.f("report_sums_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "report_progress",
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("version", "events_through", "older")
        ),
    )
    # The orders that are stored already are counted after the start, so the upgrade does not wait for them.
    op.execute("""
        INSERT INTO report_progress (version, events_through, older)
        SELECT 0, (SELECT coalesce(max(id), 0) FROM events), (SELECT coalesce(max(id), 0) FROM orders)
    """)
