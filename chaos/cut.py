"""Two instances, each in a network namespace, and a cut between one of them and PostgreSQL."""

import random
import time

import gevent

from chaos import namespaces
from chaos.faults import Fault
from chaos.rig import Rig
from chaos.run import Run
from tests.support.databases import Postgres
from tests.support.processes import Instance
from tests.support.redis_servers import RedisServer
from tests.support.waiting import eventually


class SplitRig(Rig):
    def _new_database(self):
        self.postgres = Postgres(durable=True)
        self.callback(self.postgres.remove)
        self.postgres.stop("fast")
        with (self.postgres.folder / "pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.0.0.0/16 trust\n")
        self.postgres.host = "0.0.0.0"  # of the run's own namespace
        self.postgres.start()
        return self.postgres.new_database()

    def _new_instances(self):
        return [self._in_namespace(self.enter_context(namespaces.Namespace(n))) for n in range(2)]

    def _in_namespace(self, namespace):
        url, host = self.settings["database_url"], namespace.general.theirs
        settings = self.settings | {"database_url": url.replace("127.0.0.1", namespace.database.ours)}
        instance = Instance(self.folder, "--host", host, **settings)
        instance.command = [*namespace.inside, *instance.command]
        instance.url, instance.cable = f"http://{host}:{instance.port}", namespace.database
        return instance


def cut_an_instance_off(rig, which, seconds):
    """It must say so, the other must go on closing, and it must come back without a restart."""
    victim, other = rig.instance(which), rig.instance(which + 1)
    with victim.cable.cut():
        began, closed = time.monotonic(), _closed(rig)
        eventually(lambda: not victim.is_ready(), within=30)
        eventually(lambda: other.is_ready() and _closed(rig) > closed, within=60, every=0.2)
        gevent.sleep(max(began + seconds - time.monotonic(), 0))
        assert not victim.is_ready(), "the cut did not hold"
    eventually(victim.is_ready, within=60, every=0.2)


def _closed(rig):
    return rig.read("/stats")["orders"]["closed"]


def play(folder, options):
    dice = random.Random(f"cuts {options.seed}")
    # At times longer than a lease, and than PostgreSQL keeps the locks of a silent session.
    cuts = [Fault(cut_an_instance_off, n, dice.uniform(5, 20)) for n in range(options.faults)]
    with RedisServer("protected-mode no") as redis, SplitRig(folder, redis, "postgresql") as rig:
        rig.start()
        return Run(rig, options.orders, cuts, options.seed, options.rate).play(asks=not options.unasked)
