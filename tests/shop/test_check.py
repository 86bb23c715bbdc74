import json
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import gevent
import pytest
from click.testing import CliRunner
from gevent.server import StreamServer
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from tests.support.processes import environment, run
from tests.support.programs import require
from webapp.cli.main import orderwatch
from webapp.shop import check
from webapp.shop.remedies import REMEDIES


def says(state):
    return 200, {"Content-Type": "application/json"}, [json.dumps({"state": state}).encode()]


def page(status, html):
    return status, {"Content-Type": "text/html"}, [html.encode()]


@pytest.fixture(autouse=True)
def never_slow(monkeypatch):
    monkeypatch.setattr(check, "SLOW_SECONDS", 600)


@pytest.fixture
def command(tmp_path):
    return lambda *words: CliRunner().invoke(orderwatch, words, env=environment(data_dir=tmp_path))


@pytest.fixture
def check_with(command, receiver):
    """Runs the command against a shop that gives one reply to a right signature, another to a wrong one."""

    def check_one(right=None, wrong=401, url=receiver.url):
        secret = command("webhook", "add", url, "--ask").stdout.strip()

        def answer(request):
            try:
                Webhook(secret).verify(request.body, request.headers)
            except WebhookVerificationError:
                return wrong
            return right() if callable(right) else right or says("closed")

        receiver.answer = answer
        return command("shop", "check")

    return check_one


def assert_one_fault(result, code):
    assert result.exit_code == 1, result.output
    assert f"[{code}]\n       Remedy: {REMEDIES[code]}\n" in result.output
    assert result.output.endswith("Faults found: 1.\n")
    assert "hunter2" not in result.output


def test_a_right_handler_passes_and_is_asked_only_about_numbers_that_no_shop_has(
    check_with, receiver, tmp_path
):
    assert check_with().output.count("ok   ") == 2

    result = run(tmp_path, "shop", "check", data_dir=tmp_path)

    assert (result.returncode, result.stderr) == (0, "")
    assert [request.status for request in receiver.requests] == [200, 401] * 2
    assert {request.json["type"] for request in receiver.requests} == {"order.close_proposed"}
    assert len({request.json["data"]["number"] for request in receiver.requests}) == 4


def test_the_number_stays_far_from_real_ones_as_an_integer_a_double_or_32_bits():
    for number in (check.unused_number() for _ in range(10_000)):
        assert number.isdigit()
        assert int(float(number)) == int(number) > 8 * 10**15
        assert 2_146_000_000 < int(number) % 2**32 < 2**31 - 1


def test_with_no_asking_endpoint_nothing_is_sent(command, receiver):
    command("webhook", "add", receiver.url)

    assert_one_fault(command("shop", "check"), "no_asking_endpoint")
    assert receiver.requests == []


@pytest.mark.parametrize(
    ("code", "reply"),
    [
        ("redirect", (301, {"Location": "/hunter2/"})),
        ("not_found", 404),
        ("not_found", 405),
        ("csrf", page(403, "<p>CSRF verification failed. hunter2</p>")),
        ("csrf", page(422, "ActionController::InvalidAuthenticityToken")),
        ("login_required", (401, {"WWW-Authenticate": 'Basic realm="hunter2"'})),
        ("signature_refused", 400),
        ("signature_refused", 401),
        ("signature_refused", 403),
        ("refused", 429),
        ("server_error", page(500, "hunter2")),
        ("empty_answer", 204),
        ("empty_answer", 200),
        ("html_answer", page(200, "\n<!doctype html>hunter2")),
        ("bad_answer", page(200, "hunter2")),
        ("bad_answer", says("hunter2")),
        ("wrong_state", says("paid")),
    ],
)
def test_each_wrong_reply_gets_its_remedy_and_is_not_repeated(check_with, code, reply):
    assert_one_fault(check_with(reply), code)


def test_a_shop_that_refuses_everything_is_not_praised_for_refusing_a_forgery(check_with):
    assert "forged" not in check_with(401).output


@pytest.mark.parametrize("reply", [says("closed"), 204])
def test_taking_a_forged_signature_is_a_fault(check_with, reply):
    assert_one_fault(check_with(wrong=reply), "accepts_forgery")


def test_the_forgery_does_not_carry_the_old_secret_of_a_rotation(check_with, command, receiver):
    check_with()
    command("webhook", "rotate", "1")

    assert command("shop", "check").exit_code == 0
    assert [request.status for request in receiver.requests[2:]] == [200, 401]


def test_a_slow_answer_and_a_crash_on_a_forgery_are_notes(check_with, monkeypatch):
    monkeypatch.setattr(check, "SLOW_SECONDS", 0)

    result = check_with(wrong=500)

    assert result.exit_code == 0
    assert REMEDIES["slow"] in result.output
    assert REMEDIES["forgery_unclear"] in result.output


def test_a_shop_that_hangs(check_with, monkeypatch):
    monkeypatch.setattr(check, "TIMEOUT_SECONDS", 2)

    assert_one_fault(check_with(lambda: gevent.sleep(600)), "timeout")


def test_a_shop_that_is_not_running(check_with, receiver):
    receiver.stop()

    assert_one_fault(check_with(url=f"http://me:hunter2@127.0.0.1:{receiver.port}/hunter2"), "unreachable")


def test_a_host_that_does_not_resolve(check_with, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)

    assert_one_fault(check_with(), "unknown_host")


@pytest.fixture
def serve():
    server = StreamServer(("127.0.0.1", 0), lambda *_: None)

    def start(handle):
        server.set_handle(lambda connection, _: handle(connection))
        server.start()
        return f"127.0.0.1:{server.server_port}"

    yield start
    server.stop(timeout=0)


def test_a_port_that_does_not_speak_http(check_with, serve):
    address = serve(lambda connection: connection.recv(65536) and connection.sendall(b"hunter2\r\n"))

    assert_one_fault(check_with(url=f"http://{address}/"), "broken_reply")


def test_a_certificate_that_nobody_vouches_for(check_with, serve, tmp_path):
    pem = tmp_path / "own.pem"
    options = ["-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=shop", "-keyout", pem, "-out", pem]
    subprocess.run([require("openssl", "openssl"), "req", *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)

    def greet(connection):
        with suppress(OSError):
            tls.wrap_socket(connection, server_side=True).close()

    assert_one_fault(check_with(url=f"https://{serve(greet)}/"), "tls")


def test_the_manual_lists_every_code():
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()

    assert [code for code in REMEDIES if f"`{code}`" not in manual] == []
