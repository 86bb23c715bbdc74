"""The list of payments, against what the gateway took and gave back."""

from tests.api.calls import refused
from tests.support.money import paid_after_close, pay
from webapp.store.tables.orders import payments, refunds


def rows(api, **query):
    found, cursor = [], ""
    while cursor is not None:
        page = api.ok("GET", "/payments", cursor=cursor, **query)
        found, cursor = found + page["payments"], page["next_cursor"]
    return found


def test_every_payment_and_refund_is_listed_once(api, unmatched_case):
    paid = api.place_with_attempt(amount=8800, currency="CNY", customer="王小明")
    pay(api, paid)
    late = paid_after_close(api, amount=700)
    assert api.call("POST", f"/orders/{late}/refund").status in (200, 202)
    api.until(late, refunded=700)
    wired = api.place(amount=300)
    api.act(wired, "pay", reference="wire-1")
    unmatched_case(api, amount=999)
    stray = list(api.gateway.payments.values())[-1].transaction_id

    def brief(**query):
        return [
            (it["kind"], it["provider"], it["number"], it["amount"], it["state"]) for it in rows(api, **query)
        ]

    everything = [
        ("payment", "gw", None, 999, "unmatched"),
        ("payment", None, wired, 300, "received"),
        ("refund", "gw", late, 700, "succeeded"),
        ("payment", "gw", late, 700, "received"),
        ("payment", "gw", paid, 8800, "received"),
    ]
    assert brief() == brief(limit=1) == everything
    assert brief(provider="gw", limit=2) == everything[:1] + everything[2:]
    assert brief(q=stray) == brief(q=stray[-8:]) == everything[:1]
    assert brief(q=api.gateway.payments[late].transaction_id, limit=1) == everything[2:4]
    assert brief(q="小明") == everything[4:]
    assert brief(q="小明", provider="other") == brief(q="nobody") == []
    times = [it["time"] for it in rows(api)]
    assert brief(**{"from": times[3], "to": times[1]}) == everything[2:4]
    refused(api.call("GET", "/payments?cursor=1_2"), 422, "bad_cursor", "cursor")

    def all_at_once(tx):
        tx.execute(payments.update().values(paid_at=tx.now))
        tx.execute(refunds.update().values(settled_at=tx.now))

    api.database.write(all_at_once)
    assert brief(limit=1) == brief(limit=2) == brief()
    assert len(brief()) == len(everything)
