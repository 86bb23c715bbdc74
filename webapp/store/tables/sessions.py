from sqlalchemy import BigInteger, Column, Index, Table

from webapp.store.tables.base import Key, Micros, Serial, metadata

# No foreign key: a session is read joined to its person, so removing the person ends it.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Key, primary_key=True),
    Column("user_id", BigInteger, nullable=False),
    Column("expires_at", Micros, nullable=False),
)

# Recent tries at a password that have not succeeded.
password_tries = Table(
    "password_tries",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("address", Key, nullable=False),
    Column("login_digest", Key, nullable=False),  # people type passwords into the name field
    Column("at", Micros, nullable=False),
    Index("password_tries_by_time", "at"),
)
