"""Which X-Forwarded-* headers to believe."""

import logging
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

log = logging.getLogger(__name__)


class BehindProxies:
    """A trusted proxy may name the scheme, the host and the client. Loopback may always name the first two.

    A false scheme or host harms only the one who sends it. A false address would get round the sign-in
    throttle, and a local proxy may be one that passes the client's own header on.
    """

    def __init__(self, app: WSGIApplication, trusted: Sequence[IPv4Network | IPv6Network]) -> None:
        self._app = app
        self._trusted = trusted
        self._has_advised = bool(trusted)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ.keys().isdisjoint(_HEADERS):
            self._apply(environ)
        return self._app(environ, start_response)

    def _apply(self, environ: WSGIEnvironment) -> None:
        hops, scheme, host = (environ.pop(name, "").split(",") for name in _HEADERS)
        # A peer on a Unix socket has no address, and is on this machine.
        peer = _address(environ.get("REMOTE_ADDR", "")) or ip_address("127.0.0.1")
        if peer.is_loopback or self._trusts(peer):
            if (named := scheme[0].strip().lower()) in ("http", "https"):
                environ["wsgi.url_scheme"] = named
            if named := host[0].strip():
                environ["HTTP_HOST"] = named
        if self._trusts(peer):
            environ["REMOTE_ADDR"] = str(self._client(peer, hops))
        elif any(hops) and not self._has_advised:
            self._has_advised = True
            log.warning("If %s is your proxy, name it in ORDERWATCH_TRUSTED_PROXIES.", peer)

    def _client(self, peer: IPv4Address | IPv6Address, hops: list[str]) -> IPv4Address | IPv6Address:
        """Each proxy appends its own peer. What is left of the last stranger is that stranger's say-so."""
        while hops and self._trusts(peer) and (earlier := _address(hops.pop())):
            peer = earlier
        return peer

    def _trusts(self, address: IPv4Address | IPv6Address) -> bool:
        return any(address in network for network in self._trusted)


_HEADERS = ("HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_PROTO", "HTTP_X_FORWARDED_HOST")


def _address(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    if text.startswith("[") or text.count(":") == 1:  # some load balancers add the port
        text = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address
