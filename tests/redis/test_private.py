import subprocess
import sys
from pathlib import Path

import gevent
import pytest
import redis

from tests.support.redis_servers import valkey
from tests.support.waiting import eventually
from webapp.redis import private
from webapp.redis.private import PrivateRedis

WORKER = """
import pathlib, sys
from webapp.redis.private import PrivateRedis
server = PrivateRedis(pathlib.Path(sys.argv[1]))
server.start()
print(server.url, flush=True)
input()
"""


@pytest.fixture(autouse=True)
def some_server():
    return private.find_server() or valkey()


def info(url):
    try:
        with redis.from_url(url) as client:
            return client.info("server") | client.config_get("save", "appendonly")
    except redis.ConnectionError:
        return None


@pytest.mark.parametrize("folder", ["a b%20", "deep/" * 30])
@pytest.mark.parametrize("embedded", [False, True])
def test_it_serves_from_the_folder_with_no_port_and_no_files(
    tmp_path, monkeypatch, instance, folder, embedded
):
    if embedded:
        monkeypatch.setattr(private, "find_server", valkey)

    with PrivateRedis(tmp_path / folder) as server:
        assert instance(server.url).hearing()
        assert (tmp_path / folder / "redis.sock").stat().st_mode & 0o777 == 0o600
        found = info(server.url)
        assert (found["tcp_port"], found["save"], found["appendonly"]) == (0, "", "no")

    assert info(server.url) is None


def test_workers_that_start_it_together_get_one_server_and_revive_it(tmp_path, stack, monkeypatch):
    launches, launch = [], private.launch
    monkeypatch.setattr(private, "launch", lambda *how: launches.append(launch(*how)) or launches[-1])
    workers = [PrivateRedis(tmp_path) for _ in range(4)]
    for worker in workers:
        stack.callback(worker.stop)

    for started in (1, 2):
        gevent.joinall([gevent.spawn(worker.start) for worker in workers], raise_error=True)
        assert len(launches) == started
        assert info(workers[0].url)["process_id"] == launches[-1].pid
        launches[-1].kill()
        launches[-1].wait()


def test_it_dies_with_a_parent_that_is_killed(tmp_path):
    command, pipe = [sys.executable, "-c", WORKER, tmp_path], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, cwd=Path(__file__).parents[2]
    ) as parent:
        url = parent.stdout.readline().strip()
        assert info(url)

        parent.kill()

    eventually(lambda: info(url) is None)


def test_with_no_binary_it_says_once_how_to_get_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(private, "find_server", lambda: None)

    with PrivateRedis(tmp_path) as server:
        server.start()

    assert server.url is None
    assert ["orderwatch[embedded]" in message for message in caplog.messages] == [True]


def test_a_server_that_cannot_start_is_logged_and_stops_nothing(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(private, "find_server", lambda: "false")

    with PrivateRedis(tmp_path):
        assert "redis.log" in caplog.text
