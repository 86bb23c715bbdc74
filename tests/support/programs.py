"""Finding the servers and browsers that tests run, and ports for them."""

import os
import shutil
import socket
from glob import glob

import pytest


def require(program, package):
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    if path := shutil.which(program, path=os.pathsep.join(folders)):
        return path
    return missing(program, package)


def missing(what, package):
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{what} was not found: install {package}")


def _ports():
    # Below the kernel's range for outgoing connections, so a stopped server's port is still free when it
    # restarts. Holding a block's first port keeps test runs side by side out of each other's blocks.
    with socket.socket() as claim:
        block = next(first for first in range(10_000, 32_000, 200) if _binds(claim, first))
        while True:
            yield from range(block + 1, block + 200)


def _binds(probe, port):
    try:
        probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


_candidates = _ports()


def free_port():
    while True:
        port = next(_candidates)
        with socket.socket() as probe:
            if _binds(probe, port):
                return port
