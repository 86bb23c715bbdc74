"""A statement's sums and what it passed over, and payments by amount"""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("statements", sa.Column("sums", sa.JSON(none_as_null=True)))
    op.add_column("statements", sa.Column("passed_over", sa.JSON(none_as_null=True)))
    paid, returned = sa.text("coalesce(paid_at, received_at)"), sa.text("coalesce(settled_at, requested_at)")
    op.create_index("payments_by_amount", "payments", ["amount", "currency", paid, "account"])
    op.create_index("refunds_by_amount", "refunds", ["amount", "currency", returned])
