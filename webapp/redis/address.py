"""Reading a Redis URL. No error quotes any part of it: a mistyped password can end up in any of them."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import unquote


class Topology(StrEnum):
    STANDALONE = "standalone"
    SENTINEL = "sentinel"
    CLUSTER = "cluster"


class Server(NamedTuple):
    host: str  # or a Unix socket's path
    port: int | None = None

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Login:
    username: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Tls:
    ca_certs: str | None = None
    certfile: str | None = None
    keyfile: str | None = None
    verify: bool = True
    check_hostname: bool = True


@dataclass(frozen=True)
class Address:
    topology: Topology
    servers: tuple[Server, ...]  # the server, the sentinels, or some nodes of the cluster
    db: int = 0
    login: Login = Login()
    tls: Tls | None = None
    service: str = ""  # the name that the sentinels know the primary by
    sentinel_login: Login = Login()


_SCHEME = re.compile(r"(rediss?)(?:\+(sentinel|cluster))?|unix")
_ENDPOINT = re.compile(r"(?:\[([0-9a-f:.]+(?:%[\w.-]+)?)\]|([\w.-]+))(?::(.*))?", re.ASCII | re.IGNORECASE)
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname")
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")
_ESCAPE = "in a password, write / as %2F, ? as %3F, # as %23, & as %26 and % as %25"


def parse_address(url: str) -> Address:
    scheme, separator, rest = url.strip().partition("://")
    known = _SCHEME.fullmatch(scheme.lower())
    if not separator or not known:
        raise ValueError(
            "a Redis URL starts with redis://, rediss://, unix://, redis+sentinel://, rediss+sentinel://, "
            "redis+cluster:// or rediss+cluster://"
        )
    if "#" in rest or not rest.isprintable():
        raise ValueError(f"the Redis URL holds a # or an unprintable character; {_ESCAPE}")
    topology, secure = Topology(known[2] or "standalone"), known[1] == "rediss"
    rest, _, query = rest.partition("?")
    authority, _, path = rest.partition("/")
    userinfo, _, hosts = authority.rpartition("@")
    options = _options(query, topology, secure)
    if known[0] == "unix":
        servers, db, service = _socket(hosts, path), "", ""
    elif "@" in path:
        raise ValueError(f"the Redis URL has an @ after its host; {_ESCAPE}")
    else:
        servers = _servers(hosts, topology)
        db, service = _db_and_service(path, topology)
    username, _, password = map(_decoded, userinfo.partition(":"))
    return Address(
        topology,
        servers,
        _db_number(db or options.get("db", "0"), topology),
        _login(username or options.get("username"), password or options.get("password")),
        _tls(options) if secure else None,
        service,
        _login(options.get("sentinel_username"), options.get("sentinel_password")),
    )


def _decoded(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise ValueError(f"the Redis URL has a % escape that is not UTF-8; {_ESCAPE}") from None


def _options(query: str, topology: Topology, secure: bool) -> dict[str, str]:
    allowed = ["db", "username", "password"]
    allowed += _TLS_OPTIONS if secure else ()
    allowed += _SENTINEL_OPTIONS if topology is Topology.SENTINEL else ()
    # Not parse_qsl, which would turn a password's + into a space.
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    options = {name: _decoded(value) for name, _, value in pairs}
    if not secure and options.keys() & _TLS_OPTIONS:
        raise ValueError("the Redis URL has ssl_ options, so it must start with rediss")
    if options.keys() - allowed:
        raise ValueError(f"the Redis URL has an option other than {', '.join(allowed)}; {_ESCAPE}")
    return options


def _socket(hosts: str, path: str) -> tuple[Server, ...]:
    path = _decoded(path)
    if hosts or not path or "\0" in path:
        raise ValueError("a unix:// Redis URL needs an absolute path, as in unix:///run/redis.sock")
    return (Server(f"/{path}"),)


def _servers(hosts: str, topology: Topology) -> tuple[Server, ...]:
    default_port = 26379 if topology is Topology.SENTINEL else 6379
    servers = tuple(_server(host.strip(), default_port) for host in hosts.split(","))
    if topology is Topology.STANDALONE and len(servers) > 1:
        raise ValueError("a Redis URL with several hosts starts with redis+sentinel:// or redis+cluster://")
    return servers


def _server(text: str, default_port: int) -> Server:
    found = _ENDPOINT.fullmatch(text)
    if not found or (text.count(":") > 1 and not found[1]):
        raise ValueError("a host in the Redis URL is missing or malformed; an IPv6 address goes in [ ]")
    port = str(default_port) if found[3] is None else found[3]
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        raise ValueError(f"a port in the Redis URL is not a number from 1 to 65535; {_ESCAPE}")
    return Server(found[2] or found[1].replace("%25", "%"), int(port))


def _db_and_service(path: str, topology: Topology) -> tuple[str, str]:
    path = path.strip("/")
    if topology is not Topology.SENTINEL:
        return path, ""
    db, _, service = path.rpartition("/")
    if not service or (service.isdigit() and not db):
        raise ValueError("a Sentinel URL ends with the database number and the primary's name: /0/mymaster")
    return db, _decoded(service)


def _db_number(text: str, topology: Topology) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError("the database in the Redis URL is not a whole number")
    if topology is Topology.CLUSTER and int(text):
        raise ValueError("Redis Cluster has only database 0")
    return int(text)


def _login(username: str | None, password: str | None) -> Login:
    if username and not password:
        raise ValueError("the Redis URL has a user but no password: write user:password@ or :password@")
    return Login(username or None, password or None)


def _tls(options: dict[str, str]) -> Tls:
    if "ssl_keyfile" in options and "ssl_certfile" not in options:
        raise ValueError("ssl_keyfile in the Redis URL needs ssl_certfile too")
    return Tls(
        options.get("ssl_ca_certs") or None,
        options.get("ssl_certfile") or None,
        options.get("ssl_keyfile") or None,
        _switch(options, "ssl_cert_reqs", on="required", off="none"),
        _switch(options, "ssl_check_hostname", on="true", off="false"),
    )


def _switch(options: dict[str, str], name: str, on: str, off: str) -> bool:
    value = options.get(name, on).lower()
    if value not in (on, off):
        raise ValueError(f"{name} in the Redis URL must be {on} or {off}")
    return value == on
