"""Proves the asking endpoint with questions about an order that no shop has, so that none is harmed."""

import secrets
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Literal, NamedTuple

from webapp.clock import host_now
from webapp.http_client import NotConnected, Response
from webapp.orders.model import Actor
from webapp.providers.protocol import NoAnswer
from webapp.shop.question import TIMEOUT_SECONDS, read_answer, write_question
from webapp.shop.remedies import REMEDIES
from webapp.verbs.questions import Proposal
from webapp.webhooks.client import NoReply, WebhookClient
from webapp.webhooks.endpoints import Endpoint

CHECKER = Actor("system:shop_check")
SLOW_SECONDS = 2.0


class Finding(NamedTuple):
    """The text never repeats a reply's body, or more of the URL than its origin."""

    verdict: Literal["ok", "note", "fault"]
    code: str
    text: str

    @property
    def remedy(self) -> str | None:
        return None if self.verdict == "ok" else REMEDIES[self.code]


NOBODY_TO_ASK = Finding(
    "fault", "no_asking_endpoint", "No endpoint gets the question, so orders close without the shop's word"
)


def examine(endpoint: Endpoint | None) -> Iterator[Finding]:
    if endpoint is None:
        yield NOBODY_TO_ASK
        return
    findings = list(examine_answer(endpoint))
    yield from findings
    # From an endpoint that refuses everything, one more refusal would prove nothing.
    if findings[0].code in ("answers", "wrong_state", "empty_answer", "bad_answer"):
        yield _examine_forgery(endpoint)


def examine_answer(endpoint: Endpoint) -> Iterator[Finding]:
    shop, started = f"The shop at {endpoint.origin}", time.monotonic()
    try:
        reply = _ask(endpoint)
    except NoReply as error:
        yield Finding("fault", why_no_reply(error), f"{shop} does not answer: {error}")
        return
    took = time.monotonic() - started
    yield _judge(shop, reply)
    if took > SLOW_SECONDS:
        yield Finding("note", "slow", f"It took {took:.1f} s of the {TIMEOUT_SECONDS:g} s allowed")


def unused_number() -> str:
    """Sixteen digits, so that it names no order however a shop reads it.

    A letter would not do: MySQL and PHP read "12abc" as 12 and "abc" as 0, and stricter code fails on both.
    JavaScript holds this number exactly, and cut to 32 bits it is still over two billion.
    """
    return str((2_000_000 + secrets.randbelow(90_000)) * 2**32 + 2**31 - 2 - secrets.randbelow(1_000_000))


def _ask(endpoint: Endpoint) -> Response:
    now = host_now()
    question = write_question(Proposal(unused_number(), 100, "USD", now, 1, CHECKER), now)
    with closing(WebhookClient(endpoint)) as client:
        return client.send(f"check_{secrets.token_hex(12)}", question, TIMEOUT_SECONDS)


def why_no_reply(error: NoReply) -> str:
    cause = error.__cause__
    if not isinstance(cause, NotConnected):
        return "timeout" if isinstance(cause, TimeoutError) else "broken_reply"
    if isinstance(cause.__cause__, socket.gaierror):
        return "unknown_host"
    return "tls" if isinstance(cause.__cause__, ssl.SSLError) else "unreachable"


def _judge(shop: str, reply: Response) -> Finding:
    if reply.status >= 300:
        return Finding("fault", _why_refused(reply), f"{shop} answers the question with HTTP {reply.status}")
    if not reply.body.strip():
        return Finding("fault", "empty_answer", f"{shop} replies HTTP {reply.status}, with no answer in it")
    if reply.body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        return Finding("fault", "html_answer", f"{shop} replies with HTML, not with an answer")
    try:
        state = read_answer(reply).state
    except NoAnswer as error:
        return Finding("fault", "bad_answer", f"{shop} replies, but not usably. {error}")
    told = f"{shop} is reached, and answers `{state}` for an order that it does not have"
    return Finding("ok", "answers", told) if state == "closed" else Finding("fault", "wrong_state", told)


def _why_refused(reply: Response) -> str:
    page = reply.body.lower()
    match reply.status:
        case status if status < 400:
            return "redirect"
        case status if status >= 500:
            return "server_error"
        case 404 | 405 | 410:
            return "not_found"
        case status if status == 419 or b"csrf" in page or b"authenticitytoken" in page:  # 419 is Laravel's
            return "csrf"
        case 401 if "www-authenticate" in reply.headers:
            return "login_required"
        case 400 | 401 | 403:
            return "signature_refused"
    return "refused"


def _examine_forgery(endpoint: Endpoint) -> Finding:
    forger = replace(endpoint, secret=f"whsec_{secrets.token_hex(16)}", old_secret=None)
    try:
        status = _ask(forger).status
    except NoReply as error:
        return Finding(
            "fault", "forgery_unclear", f"A question with a forged signature got no reply: {error}"
        )
    if status < 300:
        return Finding("fault", "accepts_forgery", f"It takes a forged signature, with HTTP {status}")
    if 400 <= status < 500:
        return Finding("ok", "refuses_forgery", f"It refuses a forged signature, with HTTP {status}")
    return Finding("note", "forgery_unclear", f"It answers a forged signature with HTTP {status}, not a 4xx")
