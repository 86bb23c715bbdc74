"""Two-step and single sign-on, keys' last use, and endpoints' names"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("users", sa.Column("totp_secret", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("totp_step", sa.BigInteger(), nullable=True))
    op.add_column("users", sa.Column("recovery_digests", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("users", sa.Column("wrong_codes", sa.Integer(), nullable=True))
    op.add_column("users", sa.Column("wrong_code_at", sa.BigInteger(), nullable=True))
    op.add_column("users", sa.Column("sso_identity", key, nullable=True))
    op.create_index("users_by_sso_identity", "users", ["sso_identity"], unique=True)
    op.create_table(
        "sign_in_rules",
        sa.Column("name", key, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("sign_in_rules_pk")),
    )
    op.add_column("api_keys", sa.Column("last_used_at", sa.BigInteger(), nullable=True))
    op.create_index("audit_log_by_action", "audit_log", ["action", "at"])
    op.add_column("webhook_endpoints", sa.Column("name", sa.Text(), nullable=True))
