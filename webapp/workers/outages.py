"""Keeps the list of outages up with the cases. Instances that do so at once write the same rows."""

from dataclasses import asdict

from webapp.queries import outages
from webapp.runtime.services import CHANGED, Services
from webapp.store.database import Transaction
from webapp.store.sets import insert_rows, update_rows
from webapp.store.tables.operations import outages as table

LOOK_EVERY_SECONDS = 5.0


def list_outages(services: Services) -> None:
    with services.database.read() as tx:
        rows = [asdict(each) for each in outages.grown(tx)]

    def store(tx: Transaction) -> None:
        insert_rows(tx, table, rows, skip_known=True)
        update_rows(tx, table, rows)

    if rows:
        services.write_and_broadcast(store, CHANGED)
