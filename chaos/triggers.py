"""Which trigger closes orders, and how late, before and after Redis fails."""

import math
import random
import time
from datetime import datetime

import gevent

from chaos.shop import rfc3339
from chaos.witnesses import all_orders

ORDERS = 600
SPREAD_SECONDS = 12
NOTICE_SECONDS = 10


def measure(rig, name, seed):
    """Return whether the targets were met."""
    dice = random.Random(seed)
    steady = _round(rig, dice, name, "steady", lambda: None)
    failed_over = _round(rig, dice, name, "after a failover", rig.redis.fail_over)
    crashed = _round(rig, dice, name, "after a crash", lambda: rig.redis.fail_over(crash=True))
    down = _round(rig, dice, name, "Redis down", lambda: [each.stop() for each in rig.redis.servers])
    return all(share > 0.95 for share, _ in (steady, failed_over, crashed)) and down[1] < 1.5


def _round(rig, dice, name, label, fault):
    """Half of the orders are placed before the fault and half after. They fall due from 10 s after it."""
    first_due = time.time() + 1 + NOTICE_SECONDS
    _place(rig, dice, f"{label} a", first_due)
    gevent.sleep(max(first_due - NOTICE_SECONDS - time.time(), 0))
    fault()
    _place(rig, dice, f"{label} b", first_due)
    gevent.sleep(max(first_due + SPREAD_SECONDS - time.time(), 0) + 3)
    orders = [order for order in all_orders(rig) if order["number"].startswith(label)]
    share = sum(order["closed_by"] == "expiry_event" for order in orders) / len(orders)
    late = sorted(map(_lateness, orders))
    p50, p99 = (late[math.ceil(part * len(late)) - 1] for part in (0.5, 0.99))
    figures = f"{share:6.1%} by expiry_event; late by p50 {p50 * 1000:.0f} ms, p99 {p99 * 1000:.0f} ms"
    print(f"{name:9} {label:17} {len(orders)} orders: {figures}", flush=True)
    return share, p99


def _place(rig, dice, prefix, first_due):
    deadlines = (rfc3339(first_due + dice.uniform(0, SPREAD_SECONDS)) for _ in range(ORDERS // 2))
    orders = [
        {"number": f"{prefix}{n}", "amount": 100, "currency": "USD", "deadline": deadline}
        for n, deadline in enumerate(deadlines)
    ]
    assert rig.call("POST", "/orders/batch", {"orders": orders}).status == 200


def _lateness(order):
    if not order["closed_at"]:
        return math.inf
    return (
        datetime.fromisoformat(order["closed_at"]) - datetime.fromisoformat(order["deadline"])
    ).total_seconds()
