import time


def eventually(check, within=60, every=0.02):
    """Return the first true result of `check`. The limit is generous: it ends a hang, it times nothing."""
    give_up = time.monotonic() + within
    while not (result := check()):
        assert time.monotonic() < give_up, f"still {result!r} after {within} s"
        time.sleep(every)
    return result
