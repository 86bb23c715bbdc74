"""APScheduler: a job per order in its Redis job store, four threads, and no limit on misfires."""

import pickle
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.redis import RedisJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.date import DateTrigger
from common import REDIS_URL, THREADS, close_order, take_timers
from redis import ConnectionPool

EPOCH = datetime.fromtimestamp(0, UTC)
store = RedisJobStore(connection_pool=ConnectionPool.from_url(REDIS_URL))
scheduler = BackgroundScheduler(
    jobstores={"default": store},
    executors={"default": ThreadPoolExecutor(THREADS)},
    job_defaults={"misfire_grace_time": None},
    timezone=UTC,
)
scheduler.start()
model = scheduler.add_job(close_order, "date", run_date=datetime.now(UTC) + timedelta(days=1), args=[0])
model.remove()


def set_timers(timers):
    """Stores what `add_job` would, in one pipeline: adding is not measured, and is slow one at a time."""
    state = model.__getstate__()
    with store.redis.pipeline(transaction=False) as pipeline:
        for order_id, deadline in timers:
            due = EPOCH + timedelta(microseconds=deadline)
            state.update(id=str(order_id), args=(order_id,), trigger=DateTrigger(due, UTC), next_run_time=due)
            pipeline.hset(store.jobs_key, order_id, pickle.dumps(state, store.pickle_protocol))
            pipeline.zadd(store.run_times_key, {order_id: due.timestamp()})
        pipeline.execute()
    scheduler.wakeup()


take_timers(set_timers)
