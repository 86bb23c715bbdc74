"""PgBouncer on loopback, in front of a test's PostgreSQL."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import make_url

from tests.support.programs import free_port, require
from tests.support.running import listens
from tests.support.waiting import eventually


@contextmanager
def pooled(url, mode="transaction", size=3):
    """Yields the URL that reaches the same database through it."""
    program, server, port = require("pgbouncer", "pgbouncer"), make_url(url), free_port()
    with tempfile.TemporaryDirectory(prefix="orderwatch-pgbouncer-") as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\ndefault_pool_size = {size}\nserver_round_robin = 1\n"
        )
        user = "postgres" if settings.owner() == "root" else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen([program, "--quiet", settings], user=user, cwd=folder) as process:
            try:
                eventually(lambda: listens(("127.0.0.1", port)))
                yield server.set(port=port).render_as_string()
            finally:
                process.kill()
