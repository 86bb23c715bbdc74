"""The common recipe: a key that expires, a subscriber, a Redis lock, and four threads."""

from concurrent.futures import ThreadPoolExecutor

from common import REDIS_URL, THREADS, close_order, take_timers
from redis import Redis

redis = Redis.from_url(REDIS_URL)
pool = ThreadPoolExecutor(THREADS)


def set_timers(timers):
    with redis.pipeline(transaction=False) as pipeline:
        for order_id, deadline in timers:
            pipeline.set(f"order:{order_id}", "", pxat=deadline // 1000)  # kept to that millisecond's end
        pipeline.execute()


def close_under_lock(order_id):
    if redis.set(f"lock:{order_id}", "", nx=True, ex=30):
        close_order(order_id)
        redis.delete(f"lock:{order_id}")


def on_expiry(message):
    kind, order_id = message["data"].split(b":")
    if kind == b"order":
        pool.submit(close_under_lock, int(order_id))


redis.config_set("notify-keyspace-events", "Ex")
subscriber = redis.pubsub()
subscriber.subscribe(**{"__keyevent@0__:expired": on_expiry})
subscriber.run_in_thread(sleep_time=1, daemon=True)
take_timers(set_timers)
