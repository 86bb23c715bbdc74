import ipaddress
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import gevent
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from gevent.pywsgi import WSGIServer
from gevent.server import StreamServer

from tests.providers.fake_base import key_pair
from webapp.http_client import Connections
from webapp.providers.protocol import State, Unavailable

OPEN = b'HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\n{"state": "open"}'


@pytest.fixture
def kind():
    return "gateway"


@pytest.fixture
def scripted(fake):
    """A provider whose server gives each connection's requests these raw replies, then hangs up."""
    servers = []

    def start(*replies):
        def serve(connection, address):
            start.connections += 1
            for reply in replies:
                request = b""
                while not request.endswith(b"}"):
                    if not (more := connection.recv(4096)):
                        return
                    request += more
                connection.sendall(reply)

        servers.append(StreamServer(("127.0.0.1", 0), serve))
        servers[-1].start()
        return fake.provider(url=f"http://127.0.0.1:{servers[-1].server_port}")

    start.connections = 0
    yield start
    for server in servers:
        server.stop()


def test_connections_are_kept_alive(scripted):
    chunked = b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n11\r\n{"state": "open"}\r\n0\r\n\r\n'
    provider = scripted(OPEN, chunked, OPEN)
    assert [provider.query("a").state for _ in range(3)] == [State.OPEN] * 3
    assert scripted.connections == 1


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n"])
def test_a_kept_connection_that_closes_as_we_use_it_is_replaced(scripted, farewell):
    provider = scripted(OPEN, farewell)
    assert provider.query("a").state is provider.query("a").state is State.OPEN
    assert scripted.connections == 2


@pytest.mark.parametrize("reply", [b"", b"SSH-2.0-OpenSSH\r\n", OPEN.replace(b"17", b"99")])
def test_a_broken_reply_on_a_new_connection_is_an_outage(scripted, reply):
    with pytest.raises(Unavailable):
        scripted(reply).query("a")
    assert scripted.connections == 1


def test_a_reply_that_trickles_for_ever_ends_at_the_time_limit(fake):
    def trickle(connection, address):
        with suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while connection.send(b" "):
                gevent.sleep(0.01)

    server = StreamServer(("127.0.0.1", 0), trickle)
    server.start()
    with pytest.raises(Unavailable, match="within"):
        fake.provider(url=f"http://127.0.0.1:{server.server_port}", timeout_seconds=0.1).query("a")
    server.stop()


def test_https_needs_a_certificate_that_we_trust(fake, tmp_path, monkeypatch):
    pair, name, now = key_pair("provider"), x509.Name.from_rfc4514_string("CN=shop"), datetime.now(UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(
        name, name, pair.key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    certificate = builder.add_extension(loopback, critical=False).sign(pair.key, hashes.SHA256())
    pem = tmp_path / "server.pem"
    pem.write_text(certificate.public_bytes(Encoding.PEM).decode() + pair.private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    server = WSGIServer(("127.0.0.1", 0), fake, ssl_context=tls, log=None)
    server.start()
    url, reference = f"https://127.0.0.1:{server.server_port}", fake.opened()
    with pytest.raises(Unavailable, match="certificate"):
        fake.provider(url=url).query(reference)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    provider = fake.provider(url=url)
    assert provider.query(reference).state is State.OPEN
    server.stop(timeout=0)


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 100 Continue\r\n\r\n" + OPEN,
        OPEN + b"\r\n",
        OPEN + OPEN.replace(b"open", b"paid"),
        b'HTTP/1.0 200 OK\r\n\r\n{"state": "open"}',
    ],
)
def test_a_reply_is_read_to_its_end_and_no_further(scripted, reply):
    assert scripted(reply).query("a").state is State.OPEN


@pytest.mark.parametrize(("target", "value"), [("/a b", "x"), ("/a\r\nX: y", "x"), ("/", "x\r\nX: y")])
def test_a_line_break_cannot_add_a_header(fake, target, value):
    with pytest.raises(ValueError, match="does not allow"):
        Connections(fake.url, 1, 100).send("GET", target, {"Name": value}, None)
