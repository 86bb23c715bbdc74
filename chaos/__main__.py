"""python -m chaos: Orderwatch under faults, on this machine's loopback. See docs/failures.md."""

from gevent import monkey

monkey.patch_all()

import argparse  # noqa: E402
import sys  # noqa: E402
import tempfile  # noqa: E402
from pathlib import Path  # noqa: E402

from chaos import cut, faults, namespaces, triggers  # noqa: E402
from chaos.rig import INSTANCES, Rig  # noqa: E402
from chaos.run import Run  # noqa: E402
from chaos.statements import Statements  # noqa: E402
from tests.support.redis_servers import RedisCluster, RedisSentinel  # noqa: E402


def main():
    parser = argparse.ArgumentParser(
        "python -m chaos", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--orders", type=int, default=200_000, help="how many to place")
    parser.add_argument("--faults", type=int, default=100, help="how many to spread over them")
    parser.add_argument("--rate", type=float, default=400, help="orders a second, at most")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and the buyers' stories")
    parser.add_argument("--database", choices=INSTANCES, default="postgresql", help="SQLite has one instance")
    parser.add_argument("--unasked", action="store_true", help="never ask the shop, to see the run fail")
    parser.add_argument("--wrong-statements", action="store_true", help="drop lines, to see the run fail")
    parser.add_argument("--triggers", action="store_true", help="instead, measure closes around a failover")
    parser.add_argument("--cut", action="store_true", help="instead, cut one of two instances off PostgreSQL")
    options = parser.parse_args()
    if options.cut:
        if reason := namespaces.obstacle():
            print(f"Skipped: {reason}")
            return True
        namespaces.start_again_in_our_own()
    folder = Path(tempfile.mkdtemp(prefix="orderwatch-chaos-"))
    print(f"Seed {options.seed}. The instances' logs are in {folder}", flush=True)
    if options.cut:
        return cut.play(folder, options)
    if options.triggers:
        topologies = {"Cluster": RedisCluster, "Sentinel": RedisSentinel}
        results = [_measure(folder, name, redis, options) for name, redis in topologies.items()]
        return all(results)
    with RedisCluster() as redis, Rig(folder, redis, options.database) as rig:
        rig.start()
        schedule = faults.schedule(options.seed, options.faults, options.database)
        return Run(rig, options.orders, schedule, options.seed, options.rate).play(
            asks=not options.unasked,
            last_check=lambda: Statements(rig, options.seed, options.wrong_statements).check(),
        )


def _measure(folder, name, topology, options):
    (folder / name).mkdir()
    with topology() as redis, Rig(folder / name, redis, options.database) as rig:
        rig.start()
        return triggers.measure(rig, name, options.seed)


sys.exit(0 if main() else 1)
