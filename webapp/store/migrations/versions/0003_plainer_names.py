"""Plainer names"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("ALTER TABLE orders RENAME COLUMN has_records TO has_related_rows")
    op.execute("ALTER TABLE attempts RENAME COLUMN shut TO closed_unseen")
