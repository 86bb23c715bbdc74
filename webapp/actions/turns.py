import gevent


def let_others_run() -> None:
    """A full turn of the event loop. `sleep(0)` can go fifty rounds without a look at sockets or timers."""
    gevent.sleep(0.0001)
