"""Where webhooks may go. Loopback and private networks are normal; a cloud's metadata service is not."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, urlsplit, urlunsplit

from webapp.refusals import Refusal

LONGEST_URL = 2_000
# Those of AWS over IPv6 and of Alibaba Cloud, which are not link-local as the others are.
_METADATA_SERVICES = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}
# IPv4-mapped, IPv4-compatible and NAT64: the last 32 bits are an IPv4 address.
_CARRYING_IPV4 = [ip_network(prefix) for prefix in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]
_FORBIDDEN = "link-local and cloud metadata addresses are refused"
_LEFT_AS_TYPED = "%/?:@!$&'()*+,;=[]"


def clean_url(typed: str) -> str:
    """In ASCII, as it goes on the wire. No message repeats it, since it may hold a password."""
    try:
        url = _in_ascii(typed.strip())
    except ValueError:
        message = f"url: expected an http:// or https:// address of up to {LONGEST_URL} characters."
        raise Refusal("bad_url", message) from None
    if is_forbidden(urlsplit(url).hostname or ""):
        raise Refusal("forbidden_address", f"url: {_FORBIDDEN}.")
    return url


def _in_ascii(text: str) -> str:
    parts = urlsplit(text)
    well_formed = text.isprintable() and " " not in text and len(text) <= LONGEST_URL
    if not (well_formed and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
        raise ValueError
    host = parts.hostname.encode("idna").decode()
    if not re.fullmatch(r"[\w.:%-]+", host):
        raise ValueError
    credentials, at, _ = parts.netloc.rpartition("@")
    address = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
    credentials, path, query = (quote(part, _LEFT_AS_TYPED) for part in (credentials, *parts[2:4]))
    return urlunsplit((parts.scheme, credentials + at + address, path, query, ""))


def origin(url: str) -> str:
    """The part that anyone may see: a password or token can be anywhere in the rest."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def is_forbidden(host: str) -> bool:
    """False for a name, which is checked each time it is resolved."""
    address = _literal(host)
    if isinstance(address, IPv6Address) and any(address in network for network in _CARRYING_IPV4):
        address = IPv4Address(address.packed[-4:])
    return address is not None and (address.is_link_local or address in _METADATA_SERVICES)


def _literal(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return IPv6Address(host.partition("%")[0])
    with suppress(OSError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))  # reads decimal, octal and hex forms too
    return None


def dial(server: tuple[str, int]) -> socket.socket:
    """Connects to the very addresses that it checked, so a name cannot change its answer in between."""
    found = [str(each[4][0]) for each in socket.getaddrinfo(*server, type=socket.SOCK_STREAM)]
    if any(map(is_forbidden, found)):
        raise OSError(0, _FORBIDDEN)
    for address in found[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, server[1]))
    return socket.create_connection((found[-1], server[1]))
