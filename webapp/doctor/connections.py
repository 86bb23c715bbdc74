"""The trusted authorities, and the webhook endpoints: each is connected to, and sent nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing

from webapp import tls
from webapp.clock import rfc3339
from webapp.doctor.findings import Finding, fault, note, ok
from webapp.shop.check import why_no_reply
from webapp.shop.remedies import REMEDIES
from webapp.webhooks.client import NoReply, WebhookClient
from webapp.webhooks.endpoints import Endpoint

CONNECT_SECONDS = 5


def examine_authorities() -> Iterator[Finding]:
    if problem := tls.authorities_fault():
        remedy = "Name a PEM file of authorities' certificates that this user can read, or unset it."
        yield fault(f"{tls.AUTHORITIES} is {os.environ[tls.AUTHORITIES]}, which {problem}", remedy)


def examine_endpoints(endpoints: Iterable[Endpoint]) -> Iterator[Finding]:
    """The asking endpoint is left to the shop's check, which goes further."""
    for endpoint in endpoints:
        name = f"Webhook endpoint {endpoint.label}"
        if not (endpoint.asks or endpoint.disabled_at):
            yield _reach(name, endpoint)
        # The server may lack what this command has, such as a trusted authority.
        if since := endpoint.disabled_at or endpoint.failing_since:
            yield note(f"{name} has failed the server since {rfc3339(since)}: {endpoint.last_error}")


def _reach(name: str, endpoint: Endpoint) -> Finding:
    try:
        with closing(WebhookClient(endpoint)) as client:
            client.reach(CONNECT_SECONDS)
    except NoReply as error:
        code = why_no_reply(error)
        return fault(f"{name} cannot be reached: {error} [{code}]", REMEDIES[code])
    return ok(f"{name} takes connections")
