from webapp.clock import DAY, HOUR, SECOND
from webapp.webhooks import pacing


def test_retries_begin_within_five_seconds_and_thin_out_over_three_days():
    tries = [0]
    while (due_at := pacing.retry_at(0, tries[-1])) is not None:
        tries.append(due_at)

    assert tries[1] < 5 * SECOND
    assert 3 * DAY <= tries[-1] < 3 * DAY + 5 * HOUR
    assert len(tries) < 50
