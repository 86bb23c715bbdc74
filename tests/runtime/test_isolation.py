from contextlib import closing

import psycopg
from sqlalchemy import text

from webapp.store.database import Database


def test_a_writer_sees_what_was_committed_while_it_waited_whatever_the_servers_default(postgres):
    url, count = postgres.new_database(), text("SELECT count(*) FROM marks")
    with psycopg.connect(url, autocommit=True) as other:
        other.execute(f"ALTER DATABASE {other.info.dbname} SET default_transaction_isolation = serializable")
        other.execute("CREATE TABLE marks (id int)")

        def work(tx):
            tx.execute(count)
            other.execute("INSERT INTO marks VALUES (1)")
            return tx.execute(count).scalar()

        with closing(Database(url)) as database:
            assert database.write(work) == 1
