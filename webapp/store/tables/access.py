from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from webapp.store.tables.base import Json, Key, Micros, Serial, metadata

users = Table(
    "users",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False),
    Column("login", Key, nullable=False, unique=True),  # the name without case or width
    Column("role", Text, nullable=False),
    Column("password_hash", Text, nullable=False),
    Column("created_at", Micros, nullable=False),
    Column("totp_secret", Text),
    Column("totp_step", BigInteger),  # of the last code taken, so that none is taken twice
    Column("recovery_digests", Json),
    Column("wrong_codes", Integer),  # in a row
    Column("wrong_code_at", Micros),
    Column("sso_identity", Key),  # the issuer and the subject
    Index("users_by_sso_identity", "sso_identity", unique=True),
    sqlite_autoincrement=True,  # a removed person's id must never come back
)

# A row for each rule that an admin has switched on.
sign_in_rules = Table("sign_in_rules", metadata, Column("name", Key, primary_key=True))

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("digest", Key, nullable=False, unique=True),
    Column("hint", Text, nullable=False),  # its last characters, to tell keys apart
    Column("created_at", Micros, nullable=False),
    Column("revoked_at", Micros),
    Column("last_used_at", Micros),
)

secrets = Table(
    "secrets", metadata, Column("name", Key, primary_key=True), Column("value", Text, nullable=False)
)

# Changes to access and set-up. What happens to orders is in `events`.
audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Micros, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("details", Json),
    Index("audit_log_by_action", "action", "at"),
)
