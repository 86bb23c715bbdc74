import importlib
import secrets
import signal
import sys
import time
import traceback
from contextlib import closing

import click

from benchmarks.databases import DATABASES
from benchmarks.lab import Lab
from benchmarks.peer import PEERS
from benchmarks.report import Report
from benchmarks.stores import STORES

# In running order: those that use the same large store are neighbours, and share one instance.
SCENARIOS = (
    *("burst", "ceiling", "intake", "webhooks", "screen", "pages", "follow"),
    *("sale:burst", "sale:shop", "sale:steady", "sale:limited"),
    *("cases", "long_order", "exports", "reports", "statement"),
    *("shop:prompt", "shop:slow", "shop:hanging", "shop:nonsense"),
    *("steady", "memory", "idle", "million", "busy", "restart", "walls", "upgrade"),
)
NAMES = sorted({*SCENARIOS, *(name.partition(":")[0] for name in SCENARIOS)})  # `shop` is all its parts
PEERS_IN = dict.fromkeys(("burst", "ceiling", "steady"), PEERS) | dict.fromkeys(
    ("sale:burst", "sale:shop"), ("bullmq",)
)


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(NAMES))
@click.option("--database", "databases", multiple=True, type=click.Choice(DATABASES), default=DATABASES)
@click.option("--peer", "peers", multiple=True, type=click.Choice([*PEERS, "none"]), default=list(PEERS))
@click.option("--scale", default=1.0, type=click.FloatRange(0.001, 10), help="Multiplies sizes and times.")
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Default: a fresh one.")
@click.option("--prepare", is_flag=True, help="Only build the cached stores.")
def main(scenarios, databases, peers, scale, seed, prepare):
    """Run the named scenarios, or all of them. Exits 1 if one went wrong; a missed target is only shown."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are stopped
    chosen = [name for name in SCENARIOS if {name, name.partition(":")[0]} & set(scenarios) or not scenarios]
    report = Report(seed, scale)
    click.echo(f"Seed {seed}, scale {scale:g}", err=True)
    with closing(Lab(report, seed, scale)) as lab:
        if prepare:
            for lab.subject in databases:
                for store in STORES:
                    lab.prepare(store)
            return
        try:
            for subject in [*databases, *(peer for peer in peers if peer in PEERS)]:
                for name in chosen:
                    if subject in DATABASES or subject in PEERS_IN.get(name, ()):
                        _run(lab, name, subject)
        finally:
            click.echo(f"\n{report.table()}\nSaved as {report.save()}")
    sys.exit(bool(report.failures))


def _run(lab, name, subject):
    if subject in PEERS and (missing := PEERS[subject].missing_program()):
        click.echo(f"{name} on {subject}: skipped, since {missing} is not installed", err=True)
        return
    began = time.monotonic()
    lab.begin(name, subject)
    module, *part = name.split(":")
    try:
        importlib.import_module(f"benchmarks.scenarios.{module}").run(lab, *part)
    except Exception as error:
        traceback.print_exc()
        lab.report.fail(name, subject, error)
        lab.close_shared()
    click.echo(f"{name} on {subject} took {time.monotonic() - began:.0f} s", err=True)
