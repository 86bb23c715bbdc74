"""Stripe's exports with their default columns, written from the fake's own books."""

from datetime import timedelta

from tests.console.desks import Desk
from tests.statements.bills import StripeWithLists
from tests.statements.helping import cases, checked, counts, noon, pay, refund_quietly, send

AT = noon(3)
REPORT = "balance_transaction_id,created,available_on,currency,gross,fee,net,reporting_category,description"
HISTORY = "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC),Description"
PAYMENTS = "id,Created date (UTC),Amount,Amount Refunded,Currency,Status"


def movements(fake):
    for at, payment, refund_id, amount in fake.movements():
        kind, sign = ("refund", -1) if refund_id else ("charge", 1)
        yield at, kind, refund_id or f"ch_{payment.reference}", sign * amount / 100


def report(fake, hours_ahead=0, settled_in="usd", rate=1):
    lines = [
        f"txn_{id},{at + timedelta(hours=hours_ahead):%F %T},,{settled_in},{gross * rate:.2f},0,0,{kind},Tea"
        for at, kind, id, gross in movements(fake)
    ]
    others = [f"txn_{n},{AT:%F %T},,usd,-1.00,0,0,{kind}," for n, kind in enumerate(("fee", "fee", "topup"))]
    return "\n".join([REPORT, *lines, *others]).encode()


def history(fake):
    lines = [
        f'txn_{id},{kind},{id},"{gross:.2f}",0,0,usd,{at:%F %R},'.replace(".", ",")
        for at, kind, id, gross in movements(fake)
    ]
    return "\n".join([HISTORY, *lines, f"txn_0,payout,po_1,-9.00,0,0,usd,{AT:%F %R},"]).encode()


def payments(fake):
    lines = [
        f"{id},{at:%F %T},{gross:.2f},0,usd,Paid" for at, kind, id, gross in movements(fake) if gross > 0
    ]
    return "\n".join([PAYMENTS, *lines, f",{AT:%F %T},5.00,,usd,requires_payment_method"]).encode()


def test_default_exports_are_matched_by_asking_stripe_or_refused_with_what_to_do(open_shop, monkeypatch):
    monkeypatch.setattr("webapp.statements.fetching.Fetcher.fetch_missing", lambda self: None)
    fake = StripeWithLists()
    fake.start()
    shop = open_shop(gateway=fake, providers={"gw": fake.settings(check_after_seconds=3600, rate=1000)})
    for amount in (1050, 1050, 990):
        reference = fake.opened(amount, "USD")
        payment = {"provider": "gw", "reference": reference}
        untold = shop.place(amount=amount, currency="USD", confirm_after_seconds=3600, payment=payment)
        pay(fake, reference, AT + timedelta(seconds=42))
        if amount != 990:
            shop.notify(reference)
    refund_quietly(fake, reference, 300, AT + timedelta(hours=1))

    first = checked(shop, report(fake), AT.date())

    assert (counts(first), first["passed_over"]) == ([2, 2, 0, 0], {"fee": 2, "topup": 1})
    assert [shop.order(untold)[name] for name in ("received", "refunded")] == [990, 300]
    page = Desk(shop).read(f"/statements/{first['id']}")
    assert all(words in page for words in ("in no sum: 3", "Fees · 2", "topup · 1"))
    same = [
        checked(shop, file, AT.date()) for file in (report(fake, settled_in="eur", rate=0.9), history(fake))
    ]
    assert [(it["id"], it["passed_over"]) for it in same] == [
        (first["id"], first["passed_over"]),
        (first["id"], {"payout": 1}),
    ]
    listed = checked(shop, payments(fake), AT.date())
    assert (counts(listed), listed["passed_over"]) == ([3, 0, 0, 0], {"never_paid": 1})
    assert cases(shop) == [("amount_mismatch", untold)]  # part of it had gone back before we heard
    assert counts(checked(shop, payments(fake).replace(b"9.90", b"9.99"), AT.date())) == [2, 0, 0, 1]

    def refusal(file, day=AT):
        answer = send(shop, file, day.date())
        assert answer.status == 422
        return answer.json()["detail"]

    for file in (report(fake, hours_ahead=8), report(fake).replace(b"txn_ch_", b"txn_other_")):
        assert "with the time zone set to UTC" in refusal(file)
    assert f"has lines of {AT.date()}" in refusal(history(fake), noon(2))
    advice = "tick payment_intent_id and created_utc"
    monkeypatch.setattr("webapp.providers.statements.stripe.MOST_RECORDS", 2)
    assert advice in refusal(report(fake)) and "more than 2 records" in refusal(report(fake))
    fake.fault = "down"
    assert advice in refusal(report(fake)) and "503" in refusal(report(fake))
