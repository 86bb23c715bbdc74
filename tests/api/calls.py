"""Checking refusals, answering as a shop, and sending bytes that no HTTP client would."""

import json
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

import urllib3

from tests.support.shops import TESTER
from webapp.actions.webhooks import add_endpoint


def refused(response, status, code, field=None):
    assert response.status == status, response.data
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code), problem
    if field:
        assert f"{field}: " in problem["detail"]
    if field and code == "invalid":
        assert field in [fault["field"] for fault in problem["errors"]]
    return problem


def send(api, method, target, *headers, body=b""):
    """`target` follows /api/v1. The key is sent unless a header replaces it."""
    if not any(header.startswith(b"Authorization") for header in headers):
        headers += (f"Authorization: Bearer {api.key}".encode(),)
    if not any(header.startswith((b"Content-Length", b"Transfer-Encoding")) for header in headers):
        headers += (b"Content-Length: %d" % len(body),)
    lines = [b"%s /api/v1%s HTTP/1.1" % (method, target), b"Host: localhost", *headers, b"", body]
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=30) as connection:
        connection.sendall(b"\r\n".join(lines))
        with HTTPResponse(connection) as reply:
            reply.begin()
            return urllib3.HTTPResponse(reply.read(), dict(reply.headers), reply.status)


def ask_before_closing(shop, receiver):
    """The receiver gets the question, and of the events only a rare one."""
    add_endpoint(shop.services, TESTER, receiver.url, ["closing.paused"], ask=True)


def answer_with(receiver, answer):
    receiver.answer = lambda request: (200, {}, [json.dumps(answer).encode()])
