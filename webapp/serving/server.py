"""Serving on gunicorn's gevent worker. gunicorn reads this module's lower-case names as its settings."""

import errno
import os
import socket
import sys
import time
from collections.abc import Mapping
from typing import Any, NoReturn

from webapp.logs import configure_logging

worker_class = "gevent"
worker_connections = 10_000  # each open console holds one
keepalive = 75
graceful_timeout = 5  # a last resort: see draining.py
forwarded_allow_ips = ""  # see proxies.py
control_socket_disable = True
loglevel = "warning"

_tether: list[int] = []


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url(host: str, port: int) -> str:
    """Browsers refuse the addresses that stand for every interface."""
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{address(reachable, port)}"


def check_port(host: str, port: int) -> None:
    """Raise OSError, in plain words, unless we can listen there."""
    give_up = time.monotonic() + 2  # a server that was told to stop keeps its port for a second
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    while True:
        try:
            return socket.create_server((host, port), family=family).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > give_up:
                cause = str(error.strerror).partition(" (")[0]
                advice = "Choose another --host or --port."
                raise OSError(f"Cannot listen on {address(host, port)}: {cause}. {advice}") from None
        time.sleep(0.1)


def run(
    app: str, host: str, port: int, worker_count: int, environ: Mapping[str, str] = os.environ
) -> NoReturn:
    """Become gunicorn's master process. Only its workers import the application."""
    bind = address(host, port)
    options = ["--config", f"python:{__name__}", "--bind", bind, "--workers", str(worker_count)]
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, "-m", "gunicorn", *options, app], environ)


def on_starting(_master: Any) -> None:
    configure_logging()
    _tether.extend(os.pipe())


def post_fork(_master: Any, _worker: Any) -> None:
    os.close(_tether[1])


def post_worker_init(_worker: Any) -> None:
    import gevent

    gevent.spawn(_die_with_master)


def _die_with_master() -> None:
    """gunicorn's gevent workers would outlive a killed master, and keep its port."""
    from gevent.socket import wait_read

    wait_read(_tether[0])
    os._exit(1)
