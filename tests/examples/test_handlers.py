"""The PHP and the Java handler, as real processes, judged by the shop's own tables."""

import base64
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import gevent
import pytest
import urllib3
from standardwebhooks.webhooks import Webhook

from tests.support.programs import free_port, missing, require
from tests.support.running import listens
from tests.support.shops import TESTER
from tests.support.waiting import eventually
from webapp.actions.webhooks import add_endpoint
from webapp.shop import check

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
SOURCES = {"php": EXAMPLES / "php/orderwatch.php", "java": EXAMPLES / "java/OrderwatchHandler.java"}
TABLES = (EXAMPLES / "README.md").read_text().partition("```sql")[2].partition("```")[0]
JARS = {
    "gson": "libgoogle-gson-java",
    "commons-codec": "libcommons-codec-java",
    "commons-logging": "libcommons-logging-java",
    "sqlite-jdbc": "libxerial-sqlite-jdbc-java",
    **dict.fromkeys(
        ("spring3-jdbc", "spring3-transaction", "spring3-beans", "spring3-core"), "libspring-jdbc-java"
    ),
}
SECRET, OTHER_SECRET = ("whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"a", b"b"))
QUESTION = "order.close_proposed"
CLOSED, PAID, NOTED = (200, {"state": "closed"}), (200, {"state": "paid"}), (204, None)


def php_command():
    php = require("php", "php-cli")
    if "pdo_sqlite" not in subprocess.check_output([php, "-m"], text=True):
        missing("PHP's SQLite driver", "php-sqlite3")
    return lambda port: [php, "-S", f"127.0.0.1:{port}", SOURCES["php"]]


def java_command(classes):
    javac, java = (require(program, "default-jdk-headless") for program in ("javac", "java"))
    jars = {f"/usr/share/java/{name}.jar": package for name, package in JARS.items()}
    for jar, package in jars.items():
        if not Path(jar).exists():
            missing(jar, package)
    path = ["-cp", os.pathsep.join([str(classes), *jars])]
    subprocess.run([javac, *path, "-d", classes, SOURCES["java"], HERE / "HandlerServer.java"], check=True)
    return lambda port: [java, "-XX:TieredStopAtLevel=1", *path, "HandlerServer", str(port)]


class Handler:
    """One handler and the shop's database, which starts with ten lamps."""

    def __init__(self, command, folder):
        self.port, self._file = free_port(), folder / "shop.db"
        self.url, self._command = f"http://127.0.0.1:{self.port}/", command(self.port)
        self.empty()

    @contextmanager
    def running(self, secret):
        settings = {"WEBHOOK_SECRET": secret, "SHOP_DATABASE": f"sqlite:{self._file}"}
        env = os.environ | settings | {"PHP_CLI_SERVER_WORKERS": "4"}
        with subprocess.Popen(self._command, env=env, start_new_session=True) as process:
            try:
                eventually(lambda: listens(("127.0.0.1", self.port)))
                yield self
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def empty(self):
        with closing(sqlite3.connect(self._file)) as db:
            db.executescript(f"DROP TABLE IF EXISTS orders; DROP TABLE IF EXISTS stock; {TABLES}")
        self.sql("INSERT INTO stock VALUES ('lamp', 10)")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self._file, timeout=60)) as db, db:
            return db.execute(statement, values).fetchall()

    def sell(self, number, status="unpaid"):
        """Two lamps."""
        self.sql(
            "INSERT INTO orders (number, status, sku, quantity) VALUES (?, ?, 'lamp', 2)", number, status
        )
        self.sql("UPDATE stock SET units = units - 2")
        return number

    def pay(self, number):
        paying = "UPDATE orders SET status = 'paid' WHERE number = ? AND status = 'unpaid' RETURNING number"
        return bool(self.sql(paying, number))

    def books(self, number="1"):
        """The order's status, and the lamps on sale."""
        return self.sql("SELECT status, units FROM orders, stock WHERE number = ?", number)[0]

    def send(self, type, number="1", version=1, **signing):
        body = event(type, number, version)
        return self.post(body, signed(body, **signing))

    def post(self, body, headers):
        reply = urllib3.request("POST", self.url, body=body.encode(), headers=headers, retries=False)
        return reply.status, reply.json() if reply.status == 200 else None


def event(type, number="1", version=1):
    return json.dumps({"type": type, "data": {"number": number, "version": version}}, ensure_ascii=False)


def signed(body, secrets=(SECRET,), minutes_ago=0):
    at = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    return {
        "Content-Type": "application/json",
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign("msg_1", at, body) for secret in secrets),
    }


@pytest.fixture(scope="module", params=SOURCES)
def command(request, tmp_path_factory):
    return php_command() if request.param == "php" else java_command(tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="module")
def running_handler(command, tmp_path_factory):
    with Handler(command, tmp_path_factory.mktemp("shop")).running(SECRET) as handler:
        yield handler


@pytest.fixture
def handler(running_handler):
    running_handler.empty()
    return running_handler


@pytest.mark.parametrize("language", SOURCES)
def test_it_is_under_fifty_lines_of_ordinary_width(language):
    lines = SOURCES[language].read_text().splitlines()

    assert len(lines) < 50
    assert max(map(len, lines)) <= 120


@pytest.mark.parametrize("number", ["1", "订单 '7'/é"])
def test_an_unpaid_order_is_cancelled_and_restocked_once_however_often_it_is_asked(handler, number):
    handler.sell(number)

    asking = [gevent.spawn(handler.send, QUESTION, number) for _ in range(8)]

    assert [each.get() for each in asking] == [CLOSED] * 8
    assert handler.send("order.closed", number, version=3) == NOTED
    assert handler.books(number) == ("cancelled", 10)


@pytest.mark.parametrize(("status", "answer"), [("paid", PAID), ("shipped", PAID), ("review", (409, None))])
def test_no_other_order_is_ever_cancelled(handler, status, answer):
    handler.sell("1", status)

    assert handler.send(QUESTION) == answer
    assert handler.send("order.closed", version=2) == NOTED
    assert handler.books() == (status, 8)


def test_an_unknown_order_is_closed_and_other_events_change_nothing(handler):
    handler.sell("1")
    test = json.dumps({"id": 0, "type": "webhook.test", "data": {}})

    assert handler.send(QUESTION, "2") == CLOSED
    assert handler.send("order.reopened", "2") == NOTED
    assert handler.send("order.closing", version=2) == NOTED
    assert handler.post(test, signed(test)) == NOTED
    assert handler.books() == ("unpaid", 8)


def test_a_payment_and_the_question_never_both_win(handler):
    for n in range(30):
        number = handler.sell(str(n))
        asking = gevent.spawn(handler.send, QUESTION, number)
        gevent.sleep(n / 3000)
        paid = handler.pay(number)

        assert (asking.get(), handler.books(number)[0]) == ((PAID, "paid") if paid else (CLOSED, "cancelled"))
    assert handler.books()[1] == 10 - 2 * len(handler.sql("SELECT 1 FROM orders WHERE status = 'paid'"))


def test_a_cancel_is_undone_if_its_stock_cannot_go_back(handler):
    handler.sell("1")
    handler.sql("CREATE TRIGGER broken BEFORE UPDATE ON stock BEGIN SELECT RAISE(ABORT, 'broken'); END")

    assert handler.send(QUESTION) == (500, None)
    assert handler.books() == ("unpaid", 8)


def test_what_comes_late_or_again_does_not_undo_what_came_after(handler):
    handler.sell("1")
    handler.send("order.closed", version=2)
    handler.send("order.reopened", version=3)

    assert handler.send("order.closed", version=2) == NOTED
    assert handler.send(QUESTION, version=1) == (409, None)
    assert handler.books() == ("unpaid", 8)

    assert handler.send(QUESTION, version=3) == CLOSED
    assert handler.send("order.reopened", version=3) == NOTED
    assert handler.books() == ("cancelled", 10)


def test_a_question_that_overtakes_the_reopening_keeps_its_answer_true(handler):
    handler.sell("1")
    handler.send("order.closed", version=2)

    assert handler.send(QUESTION, version=3) == CLOSED
    handler.send("order.reopened", version=3)

    assert handler.books() == ("cancelled", 10)


def test_the_echo_of_a_payment_does_not_revive_an_order_that_the_shop_cancelled(handler):
    handler.sell("1", "cancelled")

    assert handler.send("order.paid", version=2) == NOTED
    assert handler.books()[0] == "cancelled"


def test_only_a_fresh_signature_of_this_very_request_is_taken(handler):
    handler.sell("1")
    body = event(QUESTION)
    right = signed(body)
    wrong = [
        signed(body, [OTHER_SECRET]),
        signed(body, minutes_ago=10),
        signed(body, minutes_ago=-10),
        signed(event(QUESTION, "2")),
        *({**right, name: value} for name in list(right)[1:] for value in ("", "v1,")),
        *({name: value for name, value in right.items() if name != left_out} for left_out in list(right)[1:]),
    ]

    assert {handler.post(body, headers) for headers in wrong} == {(401, None)}
    assert handler.books() == ("unpaid", 8)
    for rotating in ([SECRET, OTHER_SECRET], [OTHER_SECRET, SECRET]):
        assert handler.send(QUESTION, secrets=rotating, minutes_ago=1) == CLOSED


def test_with_its_secret_left_unset_it_takes_nothing(command, tmp_path):
    empty_key = "whsec_" + base64.b64encode(bytes(32)).decode()  # HMAC pads a key with zeros

    with Handler(command, tmp_path).running("") as handler:
        handler.sell("1")

        assert handler.send(QUESTION, secrets=[empty_key])[0] in (401, 500)
        assert handler.books() == ("unpaid", 8)


@pytest.fixture
def connected(command, open_shop, tmp_path):
    orderwatch, handler = open_shop(), Handler(command, tmp_path)
    endpoint = add_endpoint(orderwatch.services, TESTER, handler.url, (), ask=True)
    with handler.running(endpoint.secret):
        yield orderwatch, handler, endpoint


def test_it_agrees_with_a_real_orderwatch(connected):
    orderwatch, handler, endpoint = connected
    handler.sell("0")  # what a careless number would become

    def agree(number, ours, theirs):
        orderwatch.until(number, status=ours)
        eventually(lambda: handler.books(number) == theirs)

    assert {finding.code for finding in check.examine(endpoint)} - {"slow"} == {
        "answers",
        "refuses_forgery",
    }

    orderwatch.place(number=handler.sell("abandoned"), timeout_seconds=0.01)
    agree("abandoned", "closed", ("cancelled", 8))
    orderwatch.act("abandoned", "reopen")
    agree("abandoned", "pending", ("unpaid", 6))
    orderwatch.act("abandoned", "close", force=True, reason="Asked for by the buyer")
    agree("abandoned", "closed", ("cancelled", 8))

    handler.pay(handler.sell("pay lost"))
    orderwatch.place(number="pay lost", timeout_seconds=0.01)
    agree("pay lost", "paid", ("paid", 6))

    orderwatch.place_with_attempt(number=handler.sell("notify-lost"))
    orderwatch.gateway.pay("notify-lost")
    orderwatch.act("notify-lost", "requery")
    agree("notify-lost", "paid", ("paid", 4))

    assert handler.books("0")[0] == "unpaid"
