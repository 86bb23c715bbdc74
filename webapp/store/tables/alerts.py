from sqlalchemy import BigInteger, Column, Table

from webapp.store.tables.base import Json, Key, Micros, metadata

# What people have been told through one alert URL, so that no instance tells them again.
alert_channels = Table(
    "alert_channels",
    metadata,
    Column("id", Key, primary_key=True),  # a digest of the URL
    Column("told_through", BigInteger, nullable=False),  # the last event considered for a digest
    Column("digest_at", Micros, nullable=False),  # the earliest time for the next digest
    Column("troubles", Json, nullable=False),  # those seen, and not yet announced as over
    Column("leased_until", Micros, nullable=False),
    Column("reminded_at", Micros),  # of cases that nobody owns
)
