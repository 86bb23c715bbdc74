import json
import signal
import socket
from contextlib import closing
from http.client import HTTPConnection

import gevent
import pytest
from gevent.event import Event

from tests.support.browser import signed_in_client
from tests.support.processes import Instance
from tests.support.running import PlainGunicorn, Watcher, add_agent, api_of, listens
from tests.support.shops import account_for, new_gateway
from tests.support.waiting import eventually


@pytest.fixture
def gateway():
    gateway = new_gateway()
    yield gateway
    gateway.stop()


@pytest.mark.parametrize("server", [Instance, PlainGunicorn])
def test_sigterm_answers_every_request_and_waits_for_no_idle_connection(tmp_path, gateway, server):
    account = account_for(gateway, timeout_seconds=10, check_after_seconds=3600)
    with server(tmp_path, **{f"providers__gw__{name}": value for name, value in account.items()}) as instance:
        api = api_of(instance)
        add_agent(instance, "ada")
        watcher = Watcher(instance.url, signed_in_client(instance.url, "ada"))
        idle = HTTPConnection("127.0.0.1", instance.port)
        idle.request("GET", "/healthz")
        answer_now = {"SLOW": Event(), "HUNG": Event()}
        gateway.before = lambda _path, reference: answer_now[reference].wait()
        for number in answer_now:
            gateway.open(number, 100, "USD")
            api.place(number=number, payment={"provider": "gw"})
        slow, hung = (gevent.spawn(api.call, "POST", f"/orders/{number}/close", {}) for number in answer_now)
        eventually(lambda: len(gateway.log) == 2)

        instance.signal(signal.SIGTERM)  # so the worker has it before the answer, with its whole grace ahead
        answer_now["SLOW"].set()

        assert slow.get().json()["status"] == "closed"
        assert (hung.get().status, hung.get().headers["Retry-After"]) == (503, "1")
        assert not listens(("127.0.0.1", instance.port))
        assert instance.process.wait(20) == 0  # gunicorn by itself would wait 30 s for the socket
        for connection in (idle, watcher.socket):
            connection.close()
    log = instance.log.read_text()
    assert '"Stopped"' in log
    assert "Traceback" not in log


def test_ctrl_c_stops_quietly_and_the_log_is_json(tmp_path):
    with Instance(tmp_path) as instance, closing(HTTPConnection("127.0.0.1", instance.port)) as idle:
        idle.request("GET", "/healthz")
        idle.getresponse().read()
        instance.signal(signal.SIGINT)
        assert instance.process.wait(20) == 0
    printed_links, lines = 2, instance.log.read_text().splitlines()
    assert [json.loads(line)["message"] for line in lines[printed_links:]] == ["Serving", "Stopped"]


@pytest.mark.parametrize("server", [Instance, PlainGunicorn])
def test_killing_the_master_leaves_nothing_behind(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)  # a socket's path is short
    with server(tmp_path) as instance, closing(HTTPConnection("127.0.0.1", instance.port)) as idle:
        idle.request("GET", "/healthz")
        assert listens("data/redis.sock", socket.AF_UNIX)

        instance.process.kill()

        eventually(lambda: not listens(("127.0.0.1", instance.port)))
        eventually(lambda: not listens("data/redis.sock", socket.AF_UNIX))
