"""What the Python peers share: their arguments, their input, and closing one order."""

import json
import sys
import threading

import psycopg

DATABASE_URL, REDIS_URL = sys.argv[1:]
THREADS = 4
_local = threading.local()


def close_order(order_id):
    if not hasattr(_local, "connection"):
        _local.connection = psycopg.connect(DATABASE_URL, autocommit=True, prepare_threshold=0)
    _local.connection.execute("SELECT close_order(%s::bigint)", [order_id])


def take_timers(set_timers):
    for line in sys.stdin:
        set_timers(json.loads(line))
        print("set", flush=True)
