"""`orderwatch shop check` on the shop's query."""

import pytest
from click.testing import CliRunner

from tests.providers.fakes import running
from tests.support.shop_tables import PAID, ShopDatabase, local, ready_query
from webapp.cli.main import orderwatch
from webapp.settings import BadSettings, load_settings

ROW = {"position": "1", "number": "'A1'", "amount": "19.99", "currency": "'usd'", "state": "'Paid '"}
ROW |= {"created_at": "'2026-07-01 08:00:00'"}
WOOCOMMERCE = (
    """CREATE TABLE wp_wc_orders (id BIGINT UNSIGNED PRIMARY KEY, status VARCHAR(20), currency VARCHAR(10),
       type VARCHAR(20), total_amount DECIMAL(26, 8), billing_email VARCHAR(320), date_created_gmt DATETIME,
       date_updated_gmt DATETIME, payment_method VARCHAR(100), KEY (type, status, date_created_gmt))""",
    """CREATE TABLE wp_wc_orders_meta (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
       order_id BIGINT UNSIGNED, meta_key VARCHAR(255), meta_value TEXT, KEY (order_id, meta_key(100)))""",
    """INSERT INTO wp_wc_orders SELECT seq, ELT(seq, 'wc-pending', 'wc-processing', 'wc-cancelled',
       'wc-on-hold', 'wc-refunded'), 'EUR', 'shop_order', 12.5, '', utc_timestamp(), utc_timestamp(), 'stripe'
       FROM seq_1_to_5""",
)


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, command="shop check", **changes):
        env = {f"ORDERWATCH_SHOP__{name.upper()}": value for name, value in table.settings(**changes).items()}
        return CliRunner().invoke(orderwatch, command.split(), env=env, catch_exceptions=False)

    return run


def select(**changes):
    return "SELECT " + ", ".join(f"{sql} AS {name}" for name, sql in (ROW | changes).items() if sql)


def test_it_shows_orders_as_understood_and_warns_of_a_scan(check, shop_table):
    for n in range(50):
        shop_table.add(f"A{n}", total="1250", at="2026-07-01 08:00:00")
    result = check(shop_table)

    assert result.exit_code == 0, result.output
    assert (
        "Order A49: unpaid, 1250.00 CNY (125000 in its smallest unit), "
        "created 2026-07-01 08:00:00 Asia/Shanghai = 2026-07-01 00:00:00 UTC, due 2026-07-01 08:30:00"
    ) in result.output
    assert "scans_table" not in result.output
    unindexed = shop_table.settings()["query"].replace("id AS position", "create_time AS position")
    assert "scans the table: orders [scans_table]" in check(shop_table, query=unindexed).output


def test_it_warns_of_times_that_are_hours_off(check, shop_file):
    shop_file.add("A1", at=local(minutes=1))

    assert "times_off" not in check(shop_file).output
    assert "created 8.0 hours in the future" in check(shop_file, timezone="utc").output
    assert "is 1.0 hours old" in check(shop_file, timezone="Asia/Tokyo").output
    unix_and_local = select(created_at="1782864000", cancelled_at=f"'{local(minutes=1)}'", state="'canceled'")
    assert (
        "cancelled 8.0 hours in the future" in check(shop_file, query=unix_and_local, timezone="utc").output
    )


@pytest.mark.parametrize("kind", ["alipay", "stripe"])
def test_a_paid_order_is_held_against_its_provider(check, shop_file, monkeypatch, kind):
    with running(kind) as fake:
        for name, value in fake.environment("cards").items():
            monkeypatch.setenv(name, value)
        shop_file.add(number := fake.paid(199_900), PAID, total="1999", via="cards")
        shop_file.add(fake.new_reference(), PAID, via="cards")  # paid in cash after all
        query = shop_file.settings()["query"]
        misnamed = query.replace("AS provider", "AS provider, order_no || 'x' AS reference")
        queries = [query, query.replace("AS amount", "AS amount_minor") + " WHERE total = 1999", misnamed]
        right, too_small, unknown = (check(shop_file, query=each) for each in queries)
        fake.fault = "down"
        silent = check(shop_file)

    assert f"cards has the money of order {number}: 1999.00 CNY" in right.output
    assert "is for 19.99 CNY, but cards has 1999.00 CNY [amounts_differ]" in too_small.output
    assert f"{number}x [unknown_references]" in unknown.output
    assert "[provider_silent]" in silent.output
    assert [each.exit_code for each in (right, too_small, unknown, silent)] == [0, 0, 1, 1]
    assert {call.path for call in fake.log} == {"/query"}


def test_the_doctor_knows_of_the_trial_and_tries_the_query(check, shop_file):
    well, broken = check(shop_file, "doctor"), check(shop_file, "doctor", query="SELECT * FROM nowhere")

    assert "Watching only" in well.output
    assert "without the shop's word" not in well.output
    assert (well.exit_code, broken.exit_code, "no such table: nowhere" in broken.output) == (0, 1, True)


def test_each_fault_is_named_with_its_row(check, shop_file):
    faults = {
        "Missing columns: currency, amount or amount_minor.": select(currency=None, amount=None),
        "both amount and amount_minor": select(amount_minor="1"),
        "no such table: nowhere": select() + " FROM nowhere",
        "Order A1, at position 1: state 'shipped' is not": select(state="'shipped'"),
        "amount '19.99' has too many decimals: JPY has 0": select(currency="'JPY'"),
        "amount_minor '19.99' is not whole": select(amount=None, amount_minor="19.99"),
        "amount '1,999' is not a number": select(amount="'1,999'"),
        "amount 'NaN' is not a number": select(amount="'NaN'"),
        "amount '-1' is negative": select(amount="-1"),
        "currency 'RMB' is not": select(currency="'RMB'"),
        "at position 1: number is NULL": select(number="NULL"),
        "created_at '2026-07-01' is not a date with a time": select(created_at="'2026-07-01'"),
        "deadline '1800' is not between": select(deadline="1800"),
        "Order 2: position is NULL": f"{select()} UNION ALL {select(position='NULL', number='2')}",
        "url 'javascript:x' is not": select(url="'javascript:x'"),
        "no account is named paypal": select(provider="'paypal'"),
        "amount: the rows with this number disagree": f"{select()} UNION ALL {select(amount='5')}",
    }
    for text, query in faults.items():
        result = check(shop_file, query=query)
        assert (result.exit_code, text in result.output) == (1, True), result.output

    assert (
        "has no time zone. Set ORDERWATCH_SHOP__TIMEZONE"
        in check(shop_file, query=select(), timezone="").output
    )
    for time in ("1782864000", "1782864000000", "'2026-07-01T08:00:00+08:00'"):
        query = select(created_at=time, amount="0.1 + 0.2", deadline="'0000-00-00 00:00:00'")
        result = check(shop_file, query=query, timezone="")
        assert "paid, 0.30 USD (30 in its smallest unit), created 2026-07-01 00:00:00 UTC" in result.output


def test_the_manuals_grant_and_its_query_for_woocommerce(check, mariadb):
    table = ShopDatabase(mariadb.new_database())
    for statement in WOOCOMMERCE:
        table.run(statement)
    table.run("CREATE USER reader IDENTIFIED BY 'p@ss 密码'")
    table.run("GRANT SELECT ON wp_wc_orders TO reader")
    table.run("GRANT SELECT ON wp_wc_orders_meta TO reader")
    url = table.url.replace("root", "reader:p%40ss 密码")

    result = check(table, database_url=url, query=ready_query("WooCommerce"), timezone="UTC")
    refused = check(table, database_url=url.replace("密码", "hunter2"))

    assert result.exit_code == 0, result.output
    assert "The newest 4 orders" in result.output
    assert all(f"Order {n}, 12.50 EUR" in result.output for n in ("1: unpaid", "2: paid", "3: cancelled"))
    assert (refused.exit_code, "Access denied" in refused.output, "hunter2" in refused.output) == (
        1,
        True,
        False,
    )
    table.close()


@pytest.mark.parametrize(
    ("shop", "says"),
    [
        ({"QUERY": "SELECT 1"}, "needs both"),
        ({"QUERY": "DELETE FROM orders", "DATABASE_URL": "sqlite:///a"}, "must be a SELECT"),
        ({"QUERY": "SELECT 1) q; DROP TABLE orders", "DATABASE_URL": "mysql://h/a"}, "several statements"),
        ({"QUERY": "SELECT 1", "DATABASE_URL": "oracle://u:hunter2@h/a"}, "expected mysql://"),
        ({"QUERY": "SELECT 1", "DATABASE_URL": "mysql://u:a@hunter2/b@h/a"}, "as %40"),
        ({"TIMEZONE": "CST"}, "Asia/Shanghai"),
    ],
)
def test_bad_settings_are_named(shop, says):
    with pytest.raises(BadSettings, match=says) as error:
        load_settings({f"ORDERWATCH_SHOP__{name}": value for name, value in shop.items()})

    assert "hunter2" not in str(error.value)


def test_an_at_sign_in_our_own_databases_password_is_named():
    with pytest.raises(BadSettings, match="as %40"):
        load_settings({"ORDERWATCH_DATABASE_URL": "postgresql://u:a@hunter2@h/a"})
