"""examples/oscar as a real process, used over HTTP as its buyers and staff would, beside Orderwatch."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import requests
import urllib3
from gevent.server import StreamServer

from tests.support.processes import Instance, environment
from tests.support.programs import free_port
from tests.support.running import api_of, listens, write_to
from tests.support.shop_tables import ready_query
from tests.support.shops import PASSWORD, TESTER
from tests.support.waiting import eventually
from webapp.access import keys
from webapp.access.roles import Role
from webapp.webhooks import endpoints

MANAGE = [sys.executable, str(Path(__file__).parents[2] / "examples/oscar/manage.py")]
TEAPOT, PRINT = 1, 2
SECONDS_TO_PAY = 2
STAFF = "staff@example.com"
ADDRESS = {
    "first_name": "A",
    "last_name": "Buyer",
    "line1": "1 Main St",
    "line4": "Town",
    "postcode": "10001",
}


def shop_environment(folder, **variables):
    inherited = {
        name: value for name, value in environment().items() if name not in {"KEY", "WEBHOOK_SECRET"}
    }
    return inherited | {"SHOP_DATA": str(folder), "no_proxy": "127.0.0.1"} | variables


def manage(variables, *arguments):
    done = subprocess.run([*MANAGE, *arguments], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def install(folder):
    """Migrating takes seconds, so each shop starts from a copy of this folder."""
    variables = shop_environment(folder, WEBHOOK_SECRET="unused", DJANGO_SUPERUSER_PASSWORD=PASSWORD)
    manage(variables, "migrate")
    manage(variables, "add_products")
    manage(variables, "createsuperuser", "--noinput", "--username", "staff", "--email", STAFF)
    return folder


class Visitor(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def submit(self, path, **fields):
        """Return where the form leads."""
        if "csrftoken" not in self.cookies:
            self.get(f"{self.url}/accounts/login/", timeout=60).raise_for_status()
        fields["csrfmiddlewaretoken"] = self.cookies["csrftoken"]
        reply = self.post(self.url + path, fields, allow_redirects=False, timeout=60)
        assert reply.status_code == 302, reply.text
        return reply.headers["Location"]


class Oscar:
    def __init__(self, installed, folder):
        self.folder, self.port = shutil.copytree(installed, folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.variables = shop_environment(folder, SECONDS_TO_PAY=str(SECONDS_TO_PAY))
        self.buyer, self.staff = Visitor(self.url), Visitor(self.url)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "shop.log"
        with log.open("ab") as output:
            command = [*MANAGE, "runserver", "--noreload", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen(command, env=self.variables, stdout=output, stderr=output)
        eventually(lambda: self.process.poll() is not None or listens(("127.0.0.1", self.port)))
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.buyer.close()
        self.staff.close()
        self.process.kill()
        self.process.wait()

    def rows(self, query, *values):
        with closing(sqlite3.connect(self.folder / "shop.db", timeout=60)) as database:
            return database.execute(query, values).fetchall()

    def value(self, query, *values):
        return self.rows(query, *values)[0][0]

    def check_out(self, quantity=1, product=TEAPOT):
        submit = self.buyer.submit
        submit(f"/basket/add/{product}/", quantity=quantity)
        submit("/checkout/", username="buyer@example.com", options="anonymous")
        submit("/checkout/shipping-address/", **ADDRESS)
        self.buyer.get(f"{self.url}/checkout/shipping-method/", allow_redirects=False, timeout=60)
        assert submit("/checkout/preview/", action="place_order") == "/checkout/thank-you/"
        return self.value("SELECT number FROM order_order ORDER BY id DESC")

    def pay(self, number, **fields):
        """Whether the buyer was charged."""
        with Visitor(self.url) as provider:
            reply = provider.post(f"{self.url}/notify/", {"number": number, **fields}, timeout=60)
        assert reply.status_code in (200, 409), reply.text
        return reply.ok

    def refund(self, number):
        assert self.pay(number, refund="yes")

    def cancel(self, number):
        if "sessionid" not in self.staff.cookies:
            self.staff.submit("/dashboard/login/", username=STAFF, password=PASSWORD)
        page = f"/dashboard/orders/{number}/"
        self.staff.submit(page, order_action="change_order_status", new_status="Cancelled")
        assert self.status(number) == "Cancelled"

    def status(self, number):
        return self.value("SELECT status FROM order_order WHERE number = ?", number)

    def history(self, number):
        changes = "SELECT new_status FROM order_orderstatuschange c JOIN order_order o ON o.id = order_id"
        return [status for (status,) in self.rows(f"{changes} WHERE number = ? ORDER BY c.id", number)]

    def deadline(self, number):
        placed = self.value("SELECT date_placed FROM order_order WHERE number = ?", number)
        return datetime.fromisoformat(placed).replace(tzinfo=UTC) + timedelta(seconds=SECONDS_TO_PAY)

    def notes(self, number):
        query = "SELECT message FROM order_ordernote JOIN order_order o ON o.id = order_id WHERE number = ?"
        return [message for (message,) in self.rows(query, number)]

    def allocated(self, product=TEAPOT):
        return self.value("SELECT num_allocated FROM partner_stockrecord WHERE product_id = ?", product)

    def retry_calls(self):
        """What cron would do."""
        if self.rows("SELECT 1 FROM orderwatch_glue_call"):
            manage(self.variables, "retry_orderwatch")


class Wire(StreamServer):
    """Passes POSTs on to `target`. What `drops` picks never arrives; what `loses_reply` picks does.

    Either way the caller's connection ends without a byte.
    """

    def __init__(self, target):
        super().__init__(("127.0.0.1", free_port()))
        self.url, self.target, self.lost = f"http://127.0.0.1:{self.server_port}", target, []
        self.drops = self.loses_reply = lambda path, body: False

    def handle(self, connection, address):
        _Relay(connection, address, self)


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        wire, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        message = self.path, json.loads(body)
        if not wire.drops(*message):
            options = {"body": body, "headers": dict(self.headers), "retries": False, "timeout": 60}
            reply = urllib3.request("POST", wire.target + self.path, **options)
            if not wire.loses_reply(*message):
                self.send_response_only(reply.status)
                self.send_header("Content-Length", len(reply.data))
                self.end_headers()
                self.wfile.write(reply.data)
                return
        wire.lost.append(message)


class Pair:
    """`wired` puts a Wire in each direction. Without, a side that is down refuses connections.

    A shop that is `followed` reports nothing. It has only the handler, or no glue at all if it is not asked.
    """

    def __init__(self, installed, folder, *, asks=True, wired=False, followed=False):
        self.oscar = Oscar(installed, folder / "shop")
        following = {
            "shop__database_url": f"sqlite:///{self.oscar.folder}/shop.db",
            "shop__query": ready_query("django-oscar"),
            "shop__timezone": "UTC",
            "shop__timeout_seconds": SECONDS_TO_PAY,
        }
        self.orderwatch = Instance(folder, **following if followed else {})
        self.asks, self.wired, self.followed = asks, wired, followed

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.orderwatch)
            self.api = api_of(self.orderwatch)
            orderwatch_url, shop_url = self.orderwatch.url, self.oscar.url
            if self.wired:
                self.to_orderwatch, self.to_shop = Wire(orderwatch_url), Wire(shop_url)
                orderwatch_url, shop_url = self.to_orderwatch.url, self.to_shop.url
                for wire in (self.to_orderwatch, self.to_shop):
                    wire.start()
                    stack.callback(wire.stop)
            if not self.followed:
                key = write_to(self.orderwatch, lambda tx: keys.add(tx, TESTER, "oscar", Role.SHOP))
                self.oscar.variables |= {"API": f"{orderwatch_url}/api/v1", "KEY": key}
            if self.asks or not self.followed:
                self.add_handler(shop_url)
            stack.enter_context(self.oscar)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add_handler(self, shop_url):
        self.endpoint = write_to(
            self.orderwatch,
            lambda tx: endpoints.add(tx, TESTER, f"{shop_url}/orderwatch/", ["order.*"], ask=self.asks),
        )
        self.oscar.variables["WEBHOOK_SECRET"] = self.endpoint.secret

    @contextmanager
    def paused(self):
        """Deadlines pass but nothing closes, so a slow machine cannot change a story."""
        self.api.ok("PUT", "/pause", {"until": (datetime.now(UTC) + timedelta(hours=1)).isoformat()})
        yield
        self.api.ok("DELETE", "/pause")

    def place(self, **basket):
        number = self.oscar.check_out(**basket)
        if self.followed:
            eventually(lambda: self.api.call("GET", f"/orders/{number}").status == 200, every=0.1)
        elif self.api.call("GET", f"/orders/{number}").status == 404:
            self.oscar.retry_calls()
        return number

    def close(self, number):
        """As Orderwatch's staff would."""
        assert self.api.call("POST", f"/orders/{number}/close").status in (200, 202)
        self.api.until(number, status="closed")
        self.until_heard(number)

    def reopen(self, number, seconds):
        self.api.act(number, "reopen", timeout_seconds=seconds)
        self.until_heard(number)

    def until_heard(self, number):
        """Until the shop has handled every event so far that could change this order."""
        followed = ("order.closed", "order.reopened", "order.extended", "order.paid")
        wanted = [f"event {event['id']}:" for event in self.api.events(number) if event["type"] in followed]
        eventually(lambda: all(mark in " ".join(self.oscar.notes(number)) for mark in wanted), 120, 0.1)
