"""`python -m tests.store.released.make` writes the dumps again. It needs git's whole history."""

import gzip
from pathlib import Path

from tests.support.released import run_released

HERE = Path(__file__).parent

if __name__ == "__main__":
    script = (HERE / "trade.py").read_text()
    for database in ("sqlite", "postgresql"):
        dump = run_released(f"from gevent import monkey; monkey.patch_all()\n{script}\nmain({database!r})")
        (HERE / f"{database}.json.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
