import pytest
from sqlalchemy import inspect, text

from tests.store.test_backup import command
from tests.store.test_poolers import open_store
from tests.support.money import paid_after_close
from tests.support.shops import TESTER
from webapp.access import users
from webapp.doctor import database as doctor
from webapp.doctor.findings import Verdict
from webapp.store import copying

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
PATHS = ("/orders", "/cases", "/events", "/stock/mug", "/orders?q=alice")


def test_a_copied_shop_goes_on_where_it_stopped(database_url, open_shop, tmp_path):
    old = open_shop()
    old.set_stock("mug", 5)
    odd = {"note": "tab\t, line\n, \\N, 王 and 🙂", "n": [1.5, None, True]}
    waiting = old.place_with_attempt(customer="Alice", metadata=odd, items=[{"sku": "mug", "quantity": 2}])
    late = paid_after_close(old)
    old.add_user("Gone", "agent")
    old.database.write(lambda tx: users.remove(tx, TESTER, "Gone"))
    old.workers.stop()
    before = [old.ok("GET", path) for path in PATHS]
    old.stop()

    copied = command(tmp_path, "copy", "--to", database_url)

    assert copied.exit_code == 0, copied.output
    assert "Copying orders: 2 of 2" in copied.output
    assert "not empty" in command(tmp_path, "copy", "--to", database_url).output
    new = open_shop(database_url, gateway=old.gateway)
    new.key = old.key
    assert [new.ok("GET", path) for path in PATHS] == before
    assert new.act(waiting, "close")["version"] < 10
    assert (new.act(late, "refund")["refunded"], new.stock("mug")) == (100, (5, 0))
    new.place_with_attempt()
    new.add_user("New", "agent")
    assert new.database.write(lambda tx: users.id_of(tx, "New")) == 2
    assert Verdict.FAULT not in {each.verdict for each in doctor.examine(new.settings)}


def test_a_copy_that_cannot_be_right_leaves_nothing(database_url, open_shop, tmp_path, monkeypatch):
    def refusal(url=database_url, folder=tmp_path):
        done = command(folder, "copy", "--to", url)
        assert done.exit_code == 1
        return done.output

    def upgrade_to_a_store_that_alters_rows(tx, say, upgrade=copying.upgrade):
        upgrade(tx, say)
        tx.execute(text("ALTER TABLE orders ALTER customer TYPE char(20)"))

    shop = open_shop()
    shop.place(customer="Alice")
    shop.stop()

    assert "expected postgresql://" in refusal("mysql://shop@127.0.0.1/shop")
    assert "There is no database" in refusal(folder=tmp_path / "elsewhere")
    monkeypatch.setattr(copying, "upgrade", upgrade_to_a_store_that_alters_rows)
    assert "The copy of orders differs" in refusal()
    shop.database.write(lambda tx: tx.execute(text("UPDATE orders SET amount = 'lots'")))
    assert "did not take orders" in refusal()
    with open_store(database_url) as target, target.read() as tx:
        assert inspect(tx.connection).get_table_names() == []
