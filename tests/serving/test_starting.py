"""What keeps Orderwatch from starting is told in one line."""

import socket

import pytest
from click.testing import CliRunner

from tests.support.processes import Instance, environment
from tests.support.programs import free_port
from tests.support.running import PlainGunicorn
from webapp.cli.main import orderwatch
from webapp.serving import server


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "run", lambda *_: pytest.fail("it started"))

    def serve(*arguments, **settings):
        result = CliRunner().invoke(
            orderwatch, ["serve", f"--port={free_port()}", *arguments], env=environment(**settings)
        )
        assert (result.exit_code, type(result.exception)) == (1, SystemExit)
        [line] = result.output.splitlines()
        return line

    return serve


def test_a_port_in_use(refusal):
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert f"Cannot listen on 127.0.0.1:{port}: Address already in use" in refusal(f"--port={port}")


def test_an_unreachable_database_without_its_password(refusal):
    line = refusal(database_url=f"postgres://shop:hunter2@127.0.0.1:{free_port()}/shop")
    assert "database cannot be used" in line
    assert "refused" in line
    assert "hunter2" not in line


def test_a_data_folder_that_cannot_be_written(refusal, tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot use file/data: Not a directory" in refusal(data_dir="file/data")


def test_a_file_that_is_no_database(refusal, tmp_path):
    (tmp_path / "orderwatch.db").write_text("Dear diary. " * 100)
    assert "not a database" in refusal(data_dir=".")


def test_an_unknown_setting(refusal):
    assert "ORDERWATCH_DATABSE_URL" in refusal(databse_url="x")


def test_several_workers_on_sqlite(refusal):
    assert "PostgreSQL" in refusal("--workers=2")


def test_sqlite_refuses_a_second_serving_process(tmp_path):
    with Instance(tmp_path) as first:
        others = [Instance(tmp_path), PlainGunicorn(tmp_path)]
        try:
            for other in others:
                other.start(wait=False)
            for other in others:
                assert other.process.wait(60) != 0
                assert "SQLite is safe with only one" in other.log.read_text()
                assert "Traceback" not in other.log.read_text()
        finally:
            for other in others:
                other.kill()
        assert first.is_ready()
