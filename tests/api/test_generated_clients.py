"""Real generators make clients from the served /openapi.json, and the clients work."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import urllib3

from tests.support.shops import Shop
from webapp import ASSETS

TOOLS = Path(sys.executable).parent
TYPESCRIPT = Path(__file__).parent / "typescript"
FIRST_ORDER = re.search(r"-d '(\{.*\})'", (ASSETS / "README.md").read_text())[1]


def run(folder, tool, *arguments):
    variables = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}", "NO_COLOR": "1"}
    done = subprocess.run(
        [TOOLS / tool, *arguments], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("clients")


@pytest.fixture(scope="module")
def served(folder):
    shop = Shop(f"sqlite:///{folder}/orderwatch.db", folder)
    (folder / "openapi.json").write_bytes(urllib3.request("GET", f"{shop.url}/openapi.json").data)
    yield shop
    shop.stop()
    shop.gateway.stop()


@pytest.fixture(scope="module")
def models(served, folder):
    options = ("--path", "openapi.json", "--meta", "none", "--fail-on-warning")
    assert "warning" not in run(folder, "openapi-python-client", "generate", *options).lower()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("orderwatch_client.models")


@pytest.fixture
def call(served, models):
    package = importlib.import_module("orderwatch_client")
    with package.AuthenticatedClient(served.url, served.key, httpx_args={"trust_env": False}) as client:

        def call(name, *path, **input):
            return importlib.import_module(f"orderwatch_client.api.{name}").sync(
                *path, client=client, **input
            )

        yield call


def test_the_python_client_creates_and_pays_an_order_and_reads_its_events(call, models):
    order = call(
        "orders.create_order", body=models.NewOrder(**json.loads(FIRST_ORDER) | {"timeout_seconds": 900})
    )
    assert (order.status, order.balance) == (models.OrderStatus.PENDING, order.amount)

    call("orders.pay_order", order.number, body=models.Pay(reference="txn_1"))

    created, received, paid = call("orders.get_order", order.number).timeline
    assert (type(created), type(paid)) == (models.OrderCreatedEvent, models.OrderPaidEvent)
    assert (received.data.reference, received.data.amount) == ("txn_1", order.amount)


def test_the_python_client_sends_a_batch_of_the_same_orders(call, models):
    deadline = datetime(2020, 1, 1, tzinfo=UTC)
    batch = models.Batch([models.NewOrder("INV/7", 100, "USD", deadline=deadline)])

    assert call("orders.create_orders", body=batch).results[0].status_code == 201
    assert call("orders.get_order", "INV/7").deadline == deadline


def test_the_python_client_gets_a_typed_error_from_a_refused_pay(served, call, models):
    number = served.place()

    stale = call("orders.pay_order", number, body=models.Pay(reference="txn_2", version=7))
    invalid = call("orders.pay_order", number, body=models.Pay(reference="txn_2", amount=-1))

    assert isinstance(stale, models.Problem)
    assert (stale.status, stale.code, stale.version) == (409, "stale", 1)
    assert (invalid.code, invalid.errors[0].field) == ("invalid", "amount")


def test_the_python_client_survives_what_a_later_release_adds(served, models):
    order = served.order(served.place())
    (created,) = order["timeline"]
    new_case = created["data"] | {"reason": "new", "amount": 1, "currency": "USD", "colour": "red"}
    later = [created | {"type": "order.shipped"}, created | {"type": "order.stuck", "data": new_case}]

    read = models.Order.from_dict(order | {"timeline": later, "stuck": ["new"], "colour": "red"})

    shipped, stuck = read.timeline
    assert (type(shipped), shipped.data["number"]) == (models.OtherEvent, order["number"])
    assert (type(stuck), stuck.data.reason, read.stuck) == (models.OrderStuckEvent, "new", ["new"])


def test_the_typescript_types_compile_the_first_order_and_narrow_events(served, folder):
    def npm(program, *arguments):
        return run(
            folder,
            "deno",
            "run",
            "--frozen",
            "--allow-read",
            "--allow-env",
            "--allow-sys",
            f"--allow-write={folder}",
            program,
            *arguments,
        )

    shutil.copytree(TYPESCRIPT, folder, dirs_exist_ok=True)
    (folder / "first_order.ts").write_text(
        'import type { paths } from "./api";\n'
        'type Body = paths["/api/v1/orders"]["post"]["requestBody"]["content"]["application/json"];\n'
        f"export const order: Body = {FIRST_ORDER};\n"
    )
    npm("openapi-typescript", "openapi.json", "--output", "api.d.ts")

    assert "error" not in npm("typescript/tsc", "--strict", "--noEmit", "first_order.ts", "shop.ts")
