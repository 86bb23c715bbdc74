from datetime import UTC, datetime, timedelta

from tests.support.waiting import eventually

HEADINGS = "time,kind,reference,transaction_id,amount,currency\n"


def noon(days_ago):
    return (datetime.now(UTC) - timedelta(days=days_ago)).replace(hour=12, minute=0, second=0, microsecond=0)


def send(shop, file, day, account="gw"):
    return shop.call("POST", f"/statements?account={account}&date={day}", raw=file)


def checked(shop, file, day, account="gw"):
    answer = send(shop, file, day, account)
    assert answer.status in (200, 201), answer.data
    return when_done(shop, answer.json()["id"])


def when_done(shop, id):
    eventually(lambda: shop.ok("GET", f"/statements/{id}")["state"] == "done", within=60)
    return shop.ok("GET", f"/statements/{id}")


def counts(statement):
    return [statement[name] for name in ("matched", "only_theirs", "only_ours", "different")]


def cases(shop):
    return sorted((case["reason"], case["number"] or "") for case in shop.ok("GET", "/cases")["cases"])


def pay(fake, reference, at):
    fake.pay(reference)
    fake.payments[reference].paid_at = at


def sell(shop, at, *, told=True, **fields):
    """An order that was paid at the gateway at that time."""
    number = shop.place_with_attempt(confirm_after_seconds=3600, **fields)
    pay(shop.gateway, number, at)
    if told:
        shop.notify(number)
    return number


def refund_quietly(fake, reference, amount, at):
    fake.refunds[fake.refund_in_dashboard(reference, amount)].at = at
