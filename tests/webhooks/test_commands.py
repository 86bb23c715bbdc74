import os
import re

import pytest
from click.testing import CliRunner

from webapp.cli.main import orderwatch


@pytest.fixture
def webhook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cleared = {name: None for name in os.environ if name.startswith("ORDERWATCH_")}
    return lambda *arguments: CliRunner(env=cleared).invoke(orderwatch, ["webhook", *arguments])


def test_an_endpoint_is_added_tested_rotated_and_removed(webhook, receiver):
    added = webhook("add", receiver.url, "--event", "order.closed", "--event", "payment.*")
    assert re.fullmatch(r"whsec_[A-Za-z0-9+/]{43}=\n", added.stdout)
    assert webhook("list").stdout == f"1\t{receiver.url}\torder.closed,payment.*\tok\n"

    receiver.secret = webhook("rotate", "1", "--overlap-hours", "0").stdout.strip()
    assert webhook("test", "1").exit_code == 0
    assert receiver.until(1)[0]["type"] == "webhook.test"
    assert " " not in receiver.requests[0].headers["webhook-signature"]

    assert webhook("remove", "1").exit_code == 0
    assert webhook("list").stdout == ""


def test_a_failure_exits_with_its_cause(webhook, receiver):
    webhook("add", receiver.url)
    receiver.answer = lambda request: 401

    for arguments, cause in [
        (("test", "1"), "HTTP 401"),
        (("enable", "2"), "no webhook endpoint 2"),
        (("add", "shop.example"), "expected an http"),
    ]:
        result = webhook(*arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert cause in result.stderr
