from webapp.runtime.breaker import Breaker


def fail(breaker, references):
    for reference in references * 10:
        breaker.failed(reference, "HTTP 500")
    return breaker.open


def test_orders_that_keep_failing_while_others_are_answered_are_no_outage():
    breaker = Breaker()
    assert fail(breaker, "abc")

    breaker.succeeded("d")

    assert not fail(breaker, "abc")
    assert fail(breaker, "def")


def test_orders_that_were_answered_after_an_outage_show_the_next_one():
    breaker = Breaker()
    fail(breaker, "abc")
    for reference in "abc":
        breaker.succeeded(reference)

    assert fail(breaker, "abc")
