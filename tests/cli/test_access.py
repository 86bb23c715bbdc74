import os
import time

import pytest
from click.testing import CliRunner
from sqlalchemy import select
from werkzeug.security import check_password_hash

from tests.console.test_two_step import SECRET, code_at
from tests.support.api import Api
from tests.support.processes import run
from tests.support.waiting import eventually
from webapp.access import keys, two_step
from webapp.cli.main import orderwatch
from webapp.cli.store import configured_database
from webapp.store.tables.access import users


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """In a folder where nothing has been served yet."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("ORDERWATCH_")]:
        monkeypatch.delenv(name)

    def invoke(line, stdin=None, exit_code=0):
        result = CliRunner().invoke(orderwatch, line, input=stdin, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.stderr if exit_code else result.stdout

    return invoke


def columns(listing, *wanted):
    return [tuple(line.split("\t")[at] for at in wanted) for line in listing.splitlines()[1:]]


def test_people_are_managed_before_the_first_serve(cli):
    cli("user add Ada --role admin --password-stdin", "correct horse\n")
    cli("user add 李雷 --role viewer --password-stdin", "correct horse\n")
    cli("user role 李雷 AGENT")
    assert columns(cli("user list"), 0, 1) == [("Ada", "admin"), ("李雷", "agent")]

    assert "too common" in cli("user password Ada --password-stdin", "password\n", exit_code=1)
    assert "last admin" in cli("user remove ada", exit_code=1)
    assert "last admin" in cli("user role ada viewer", exit_code=1)
    assert "no person named Bo" in cli("user remove Bo", exit_code=1)
    cli("user remove 李雷")
    assert columns(cli("user list"), 0) == [("Ada",)]


def test_two_step_sign_in_is_required_and_reset_by_command(cli):
    cli("user add Ada --role admin --password-stdin", "correct horse\n")
    cli("user require-two-step")
    with configured_database() as database:
        database.write(lambda tx: two_step.turn_on(tx, "Ada", SECRET, code_at(time.time())))
        assert database.write(two_step.is_required)
        cli("user require-two-step --off")
        assert not database.write(two_step.is_required)
    assert columns(cli("user list"), 3) == [("two-step",)]

    cli("user reset-two-step ada")

    assert columns(cli("user list"), 3) == [("password",)]
    assert "does not use" in cli("user reset-two-step ada", exit_code=1)


def test_an_endpoint_is_named_and_edited_one_thing_at_a_time(cli):
    cli("webhook add http://shop.example/a --event order.paid --name Shop")
    cli("webhook edit 1 --url http://shop.example/b")
    assert cli("webhook list") == "1\thttp://shop.example/b\torder.paid\tok\t\tShop\n"
    cli("webhook edit 1 --event * --name ''")
    assert cli("webhook list") == "1\thttp://shop.example/b\t*\tok\n"
    assert "Give --url" in cli("webhook edit 1", exit_code=2)


def test_a_keys_last_use_is_noted_once_a_minute_at_most(open_shop, monkeypatch):
    monkeypatch.setattr("webapp.api.callers.REMEMBER_SECONDS", 0)
    shop = open_shop()
    shop.add_key("viewer")

    def last_uses():
        with shop.database.read() as tx:
            return [key.last_used_at for key in keys.every_key(tx)]

    shop.place()
    eventually(lambda: last_uses()[0])
    first = last_uses()[0]
    for _ in range(3):
        shop.place()
    assert last_uses() == [first, None]


def test_a_password_piped_from_windows_has_no_line_end(cli, tmp_path):
    added = run(
        tmp_path, *["user", "add", "ada", "--role", "admin", "--password-stdin"], stdin=" two words \r\n"
    )
    assert added.returncode == 0, added.stderr
    with configured_database() as database, database.read() as tx:
        assert check_password_hash(tx.execute(select(users.c.password_hash)).scalar(), " two words ")


def test_keys_that_share_a_name_are_revoked_by_id(cli):
    old, new = (cli("key add store").strip() for _ in range(2))
    assert f"1 (…{old[-4:]}), 2" in cli("key revoke store", exit_code=1)
    cli("key revoke 1")

    listing = cli("key list")
    assert columns(listing, 0, 3) == [("2", new[-4:]), ("1", old[-4:])]
    assert [revoked == "-" for (revoked,) in columns(listing, 5)] == [True, False]
    assert new not in listing
    assert "No working key" in cli("key revoke 1", exit_code=1)


def test_a_key_is_added_and_revoked_while_sqlite_is_being_served(open_shop, tmp_path):
    shop = open_shop()
    url = f"sqlite:///{shop.database.file}"
    store = Api(shop.url, run(tmp_path, "key", "add", "store", database_url=url).stdout.strip())
    store.place()

    assert run(tmp_path, "key", "revoke", "store", database_url=url).returncode == 0

    eventually(lambda: store.call("GET", "/stats").status == 401)
