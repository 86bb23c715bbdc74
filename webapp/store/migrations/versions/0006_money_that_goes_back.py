"""Money that goes back, and what a checkout adds"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("payments", sa.Column("subtotal", sa.BigInteger(), nullable=True))
    op.add_column("payments", sa.Column("adjustment", sa.BigInteger(), nullable=True))
    op.add_column("payments", sa.Column("unsized_refund", sa.Boolean(), nullable=True))
    op.add_column("refunds", sa.Column("cause", sa.Text(), nullable=True))
    op.add_column("refunds", sa.Column("seen_at", sa.BigInteger(), nullable=True))
