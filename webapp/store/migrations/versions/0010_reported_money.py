"""Reported money, and outcomes"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("payments", sa.Column("reported_amount", sa.BigInteger()))
    op.add_column("payments", sa.Column("stands_for", sa.Text()))
    op.add_column("payments", sa.Column("unclear", sa.Boolean()))
    op.add_column("payments", sa.Column("moved_from", sa.Text()))
    op.add_column("acceptances", sa.Column("on_closing", sa.Boolean()))
    op.add_column("cases", sa.Column("other_sums", sa.Text()))
