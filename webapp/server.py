"""Serving on gunicorn's gevent worker. gunicorn reads this module's lower-case names as its settings."""

import os
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

worker_class = "gevent"
worker_connections = 10_000  # each open console holds one
keepalive = 75
graceful_timeout = 4
control_socket_disable = True
loglevel = "warning"

_tether: list[int] = []


def run(
    app: str, host: str, port: int, worker_count: int, environ: Mapping[str, str] = os.environ
) -> NoReturn:
    """Become gunicorn's master process. Only its workers import the application."""
    bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    options = ["--config", f"python:{__name__}", "--bind", bind, "--workers", str(worker_count)]
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, "-m", "gunicorn", *options, app], environ)


def on_starting(_master: Any) -> None:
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
