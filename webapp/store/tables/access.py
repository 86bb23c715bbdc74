from sqlalchemy import Column, Table, Text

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
    sqlite_autoincrement=True,  # a removed person's id must never come back
)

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
)
