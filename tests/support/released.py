"""Release 0.1.0's own code, from git's history."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

COMMIT = "1321fa1"


def run_released(script):
    """Run Python source that imports that commit's packages instead of today's. Return what it prints."""
    with TemporaryDirectory(prefix="orderwatch-0.1.0-") as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        # PYTHONPATH too, for the processes that it starts.
        command = ["env", f"PYTHONPATH={folder}", sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=folder, text=True)
