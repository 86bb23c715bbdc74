"""Rules, outages, and how cases ended"""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "rules",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "outages",
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("reason", KEY, nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("first_at", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.Column("last_case_id", sa.BigInteger(), nullable=False),
        sa.Column("cases", sa.BigInteger(), nullable=False),
    )
    op.add_column("cases", sa.Column("ruled_at", sa.BigInteger()))
    op.add_column("cases", sa.Column("ended_by", sa.Text()))
    op.add_column("cases", sa.Column("outcome", sa.Text()))
    op.add_column("alert_channels", sa.Column("reminded_at", sa.BigInteger()))
    op.execute(
        "CREATE INDEX cases_to_rule ON cases (reason, opened_at) WHERE ended_at IS NULL AND ruled_at IS NULL"
    )
    op.execute("CREATE INDEX cases_by_opening ON cases (reason, opened_at, id)")
    op.execute("CREATE INDEX cases_by_ending ON cases (reason, ended_at, id) WHERE ended_at IS NOT NULL")
