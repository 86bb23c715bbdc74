import http.client
import socket
from contextlib import closing, suppress

import gevent

from tests.support.running import PlainGunicorn, api_of

MEGABYTE = b"x" * 2**20


def keep_sending(port, path, framing, piece):
    """Return our answer, and how many of 500 pieces were taken."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as line:
        line.sendall(f"POST {path} HTTP/1.1\r\nHost: shop\r\n{framing}\r\n\r\n".encode())
        answer, taken = gevent.spawn(line.recv, 4096), 0
        with suppress(ConnectionError):
            while taken < 500:
                line.sendall(piece)
                taken += 1
        return answer.get().decode(), taken


def test_a_refused_body_is_not_read_and_its_sender_is_told_why(tmp_path):
    declared, chunked = f"Content-Length: {500 * 2**20}", "Transfer-Encoding: chunked"
    with PlainGunicorn(tmp_path) as instance:
        api = api_of(instance)
        key, chunk = f"\r\nAuthorization: Bearer {api.key}", b"100000\r\n" + MEGABYTE + b"\r\n"
        uploads = [
            ("401", "/api/v1/orders", declared, MEGABYTE),
            ("401", "/api/v1/orders", chunked, b"1\r\nx\r\n" * 2**17),
            ("413", "/api/v1/orders", declared + key, MEGABYTE),
            ("413", "/api/v1/orders", chunked + key, chunk),
            ("4", "/login", declared, MEGABYTE),
            ("4", "/nowhere", chunked, chunk),
        ]
        senders = [gevent.spawn(keep_sending, instance.port, *upload) for _, *upload in uploads]
        for (status, *_), sender in zip(uploads, senders, strict=True):
            answer, taken = sender.get()
            assert answer.startswith(f"HTTP/1.1 {status}")
            assert "Connection: close" in answer
            assert taken < 100

        with closing(http.client.HTTPConnection("127.0.0.1", instance.port)) as client:
            # This client reads nothing until it has sent everything.
            for body, connection in ((b"{}", "keep-alive"), (MEGABYTE * 2, "close")):
                client.request("POST", "/api/v1/orders", body)
                refusal = client.getresponse()
                assert (refusal.status, refusal.headers["Connection"]) == (401, connection)
                refusal.read()
        assert len(api.place_many([api.new_order() for _ in range(500)])) == 500
