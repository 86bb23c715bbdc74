"""Notice restores and clock steps"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "continuity",
        sa.Column("least_event_id", sa.BigInteger(), nullable=False),
        sa.Column("least_version", sa.Integer(), nullable=False),
        sa.Column("clock_step", sa.BigInteger(), nullable=False),
        sa.Column("clock_stepped_at", sa.BigInteger(), nullable=False),
        sa.Column("clock_repairs_left", sa.Integer(), nullable=False),
    )
    op.execute("INSERT INTO continuity VALUES (0, 0, 0, 0, 0)")
    op.create_table("seal", sa.Column("written_by", sa.BigInteger(), nullable=False))
    on_postgres = op.get_bind().dialect.name == "postgresql"
    if on_postgres:
        op.execute("ALTER TABLE seal SET UNLOGGED")
    # Only a new store is sealed: one from an earlier release may be a backup that has just been restored.
    if op.get_context().config.attributes["is_new"]:  # type: ignore[union-attr]
        op.execute(f"INSERT INTO seal VALUES ({'txid_current() & 4294967295' if on_postgres else 0})")
