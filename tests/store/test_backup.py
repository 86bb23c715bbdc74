import os
import shutil
from pathlib import Path

import gevent
from click.testing import CliRunner

from tests.support.processes import environment, run
from webapp.cli.main import orderwatch
from webapp.doctor import database
from webapp.doctor.findings import Verdict
from webapp.store import serving_lock


def command(folder, *arguments, **settings):
    return CliRunner().invoke(
        orderwatch, list(map(str, arguments)), env=environment(data_dir=folder, **settings)
    )


def test_a_backup_taken_under_load_restores_over_a_crashed_store(open_shop, tmp_path):
    shop = open_shop()
    shop.set_stock("lamp", 10**6)
    kept = shop.place_many([shop.new_order(items=[{"sku": "lamp", "quantity": 1}]) for _ in range(500)])
    taking = gevent.spawn(run, tmp_path, "backup", "copies/monday.db", data_dir=tmp_path)
    while not taking.ready():
        shop.place(timeout_seconds=0.02, items=[{"sku": "lamp", "quantity": 1}])
        gevent.sleep(0.005)
    backup = tmp_path / taking.get().stdout.strip()
    assert (os.listdir(backup.parent), backup.stat().st_mode & 0o777) == (["monday.db"], 0o600)
    too_late = shop.place()
    (crashed := tmp_path / "crashed").mkdir()
    for name in ("orderwatch.db", "orderwatch.db-wal"):
        shutil.copy(tmp_path / name, crashed)

    assert command(crashed, "restore", backup).exit_code == 1, "it asks first"
    assert command(crashed, "restore", backup, "--yes").exit_code == 0

    restored = open_shop(f"sqlite:///{crashed}/orderwatch.db")
    restored.key = shop.key
    numbers = {order["number"] for order in restored.orders()}
    assert numbers >= set(kept)
    assert too_late not in numbers
    assert Verdict.FAULT not in {each.verdict for each in database.examine(restored.settings)}


def test_nothing_is_overwritten_by_mistake(open_shop, tmp_path, monkeypatch):
    shop = open_shop()
    backup = Path(command(tmp_path, "backup", f"{tmp_path}/backups/").stdout.strip())
    assert backup.parent == tmp_path / "backups"
    (other := tmp_path / "empty.db").touch()

    assert "exists" in command(tmp_path, "backup", backup).output
    assert "not an Orderwatch database" in command(tmp_path / "new", "restore", other).output
    monkeypatch.setattr(serving_lock, "HANDOVER_SECONDS", 0.1)
    claim = serving_lock.claim_for_serving(shop.database)
    assert "Stop the server" in command(tmp_path, "restore", backup, "--yes").output
    os.close(claim)


def test_a_backup_of_nothing_is_refused(tmp_path):
    assert "There is no database" in command(tmp_path, "backup", tmp_path).output
    assert "pg_dump" in command(tmp_path, "backup", database_url="postgres://127.0.0.1/shop").output
