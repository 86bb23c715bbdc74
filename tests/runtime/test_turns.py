import selectors
import socket

import gevent
from gevent.selectors import GeventSelector

from webapp.runtime import turns
from webapp.runtime.turns import let_others_run, right_of_way


def test_long_jobs_take_turns():
    slices = []

    def job(name):
        for _ in range(3):
            let_others_run()
            slices.append(name)

    gevent.joinall([gevent.spawn(job, name) for name in "abc"], raise_error=True)

    assert "".join(slices) == "abcabcabc"


def test_a_pace_lets_others_run_only_once_its_turn_is_over(monkeypatch):
    for seconds, expected in ((3600, False), (-1, True)):
        monkeypatch.setattr(turns, "TURN_SECONDS", seconds)
        other = gevent.spawn(int)
        assert (turns.Pace().keep("value"), other.ready()) == ("value", expected)


def test_a_job_stands_aside_until_the_urgent_work_is_done(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_WAIT_SECONDS", 60)
    with right_of_way():
        job = gevent.spawn(let_others_run)
        for _ in range(20):
            turns.turn_the_loop()
        assert not job.ready()
    job.get(timeout=30)


def test_urgent_work_that_never_ends_does_not_stop_the_rest():
    with right_of_way():
        gevent.spawn(let_others_run).get(timeout=30)


def test_a_job_that_is_killed_while_waiting_passes_its_turn_on(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_WAIT_SECONDS", 60)
    with right_of_way():
        first, second, third = (gevent.spawn(let_others_run) for _ in range(3))
        turns.turn_the_loop()
        gevent.killall([second, first])
    third.get(timeout=30)


def test_a_socket_that_is_always_ready_starves_nobody():
    ours, theirs = socket.socketpair()
    with ours, theirs, GeventSelector() as selector, gevent.Timeout(20):
        selector.register(ours, selectors.EVENT_READ)
        assert not selector.select(0)  # it goes on watching a socket until it has reported it
        theirs.send(b"never read")

        let_others_run()

        assert selector.select(0)


def test_work_that_nobody_waits_for_stands_aside_before_a_deadline_and_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_WAIT_SECONDS", 60)
    close = [True]

    def unhurried():
        turns.work_between_deadlines(lambda: close[0])
        let_others_run()

    job = gevent.spawn(unhurried)
    for _ in range(20):
        let_others_run()
    assert not job.ready()
    close[0] = False
    job.get(timeout=30)
