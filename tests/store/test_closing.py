from pathlib import Path

from sqlalchemy import text

from webapp.store.database import Database


def test_a_closed_database_keeps_no_file_open_and_can_be_used_again(tmp_path):
    def open_files():
        return [link for link in Path("/dev/fd").iterdir() if link.resolve().parent == tmp_path.resolve()]

    database = Database(f"sqlite:///{tmp_path}/orderwatch.db")
    for name in ("first", "second"):
        database.write(lambda tx, name=name: tx.execute(text(f"CREATE TABLE {name} (id)")))
        assert open_files()
        database.close()
        assert not open_files()
