"""Network namespaces and the cables between them. The machine's own network is never touched."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

INSIDE = "ORDERWATCH_CHAOS_HAS_ITS_NAMESPACE"
NOBODY = "02:00:00:00:00:00"


def obstacle():
    """Why this machine cannot make them, if it cannot."""
    if os.geteuid() != 0:
        return "network namespaces need root"
    if not (shutil.which("ip") and shutil.which("unshare")):
        return "ip or unshare was not found: install iproute2 and util-linux"
    return subprocess.run(["unshare", "--net", "true"], capture_output=True, text=True).stderr.strip() or None


def start_again_in_our_own():
    """It returns in the new process, which has only a loopback of its own."""
    if not os.environ.pop(INSIDE, None):
        sys.stdout.flush()
        os.execvpe(
            "unshare", ["unshare", "--net", sys.executable, *sys.orig_argv[1:]], os.environ | {INSIDE: "1"}
        )
    _run("ip link set lo up")
    _route_loopback([])


class Namespace:
    """With no loopback of its own: 127.0.0.1 is ours, where the gateway, the shop and Redis listen."""

    def __init__(self, number):
        self.name = f"orderwatch-chaos-{os.getpid()}-{number}"
        self.inside = ["ip", "netns", "exec", self.name]
        self._number = number

    def __enter__(self):
        _run(f"ip netns add {self.name}")
        try:
            _route_loopback(self.inside)
            self.general, self.database = (Cable(self, 2 * self._number + n) for n in (0, 1))
            _run(f"ip route add 127.0.0.1 via {self.general.ours}", self.inside)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        _run(f"ip netns delete {self.name}")


class Cable:
    """A veth pair."""

    def __init__(self, namespace, number):
        self.ours, self.theirs, self._device = f"10.0.{number}.1", f"10.0.{number}.2", f"cable{number}"
        self._ends = (([], self.ours, self.theirs), (namespace.inside, self.theirs, self.ours))
        _run(f"ip link add name {self._device} type veth peer name {self._device} netns {namespace.name}")
        for where, own, _ in self._ends:
            _run(f"ip address add {own}/24 dev {self._device}", where)
            _run(f"ip link set dev {self._device} up", where)

    @contextmanager
    def cut(self):
        """Packets vanish both ways. With a link that is merely down, the sender would be told."""
        for where, _, other in self._ends:
            _run(f"ip neighbour replace {other} lladdr {NOBODY} dev {self._device} nud permanent", where)
        try:
            yield
        finally:
            for where, _, other in self._ends:
                _run(f"ip neighbour delete {other} dev {self._device}", where)


def _route_loopback(where):
    subprocess.run([*where, "sh", "-c", "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"], check=True)


def _run(command, where=()):
    subprocess.run([*where, *command.split()], check=True)
