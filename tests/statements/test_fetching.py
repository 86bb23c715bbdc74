"""Fetching from fakes that serve their own books."""

import socket
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from tests.console.desks import Desk
from tests.statements.bills import BUYER, FAKES
from tests.statements.helping import cases, counts, noon, pay, refund_quietly, when_done
from tests.support.waiting import eventually
from webapp.alerts.wording import Wording
from webapp.clock import HOUR, from_datetime
from webapp.providers.protocol import NoAnswer
from webapp.providers.statements.protocol import Download
from webapp.refusals import Refusal
from webapp.statements import accounts, fetching, troubles
from webapp.statements.asking import Asker
from webapp.store.tables.orders import payments
from webapp.store.tables.statements import statement_lines, statements

FIRST, SECOND, QUIET = noon(6), noon(5), noon(4)


@pytest.fixture
def open_account(open_shop, monkeypatch):
    monkeypatch.setattr("webapp.workers.supervisor.FETCH_EVERY_SECONDS", 3600)

    def open_one(kind):
        fake = FAKES[kind]()
        fake.start()
        shop = open_shop(gateway=fake, providers={"gw": fake.settings(check_after_seconds=3600, rate=1000)})
        eventually(lambda: read(shop, accounts.read, "gw"))
        return shop, fake

    return open_one


def read(shop, query, *given):
    with shop.database.read() as tx:
        return query(tx, *given)


def fetch(shop):
    account = shop.services.accounts["gw"]
    shop.database.write(lambda tx: accounts.save(tx, "gw", fetch_at=0))
    fetching.Fetcher(shop.services, account, Asker(shop.services, account)).fetch_missing()
    ids = read(shop, lambda tx: dict(tx.execute(select(*statements.c["day", "id"])).all()))
    return {day: counts(when_done(shop, id)) for day, id in ids.items()}


def sell(shop, fake, at, *, told=True, reference=None):
    reference = fake.open(reference or fake.new_reference(), 1050, "CNY").reference
    payment = {"provider": "gw", "reference": reference}
    number = shop.place(amount=1050, currency="CNY", confirm_after_seconds=3600, payment=payment)
    pay(fake, reference, at)
    if told:
        shop.notify(reference)
        # Stripe gives no time, so we have only that of its callback.
        its = update(payments).where(payments.c.reference == reference)
        shop.database.write(lambda tx: tx.execute(its.values(received_at=from_datetime(at))))
    return number, reference


@pytest.mark.parametrize("kind", ["wechat", "alipay", "stripe"])
def test_missed_days_are_caught_up_and_what_we_were_never_told_is_found(open_account, kind):
    shop, fake = open_account(kind)
    (refunded, its_reference), *_ = [sell(shop, fake, FIRST) for _ in range(3)]
    checkout = fake.new_reference("cs") if kind == "stripe" else None
    untold, _ = sell(shop, fake, SECOND, told=False, reference=checkout)
    gone, gone_reference = sell(shop, fake, SECOND, told=False)
    pay(fake, stranger := fake.opened(77), SECOND)
    for reference, amount in ((its_reference, 300), (its_reference, 300), (gone_reference, 1050)):
        refund_quietly(fake, reference, amount, SECOND + timedelta(hours=1))

    found = fetch(shop)

    assert [found[str(at.date())] for at in (FIRST, SECOND, QUIET)] == [
        [3, 0, 0, 0],
        [0, 6, 0, 0],
        [0, 0, 0, 0],
    ]
    assert min(found) == str(FIRST.date())
    money = [(it["received"], it["refunded"]) for it in map(shop.order, (untold, refunded, gone))]
    assert money == [(1050, 0), (1050, 600), (1050, 1050)]
    # By the provider's own day, though we learnt of all this days later.
    listed = [it for it in shop.ok("GET", "/payments")["payments"] if it["time"] >= str(SECOND.date())]
    assert sorted((it["time"][:13], it["amount"]) for it in listed) == sorted(
        (f"{at:%Y-%m-%dT%H}", amount) for at, *_, amount in fake.movements() if at >= SECOND
    )
    [unmatched] = shop.ok("GET", "/cases", reason="unmatched_payment")["cases"]
    assert (unmatched["amount"], unmatched["transaction"]["reference"]) == (77, stranger)
    assert not [reason for reason, _ in cases(shop) if "statement" in reason]
    assert BUYER not in str(read(shop, lambda tx: tx.execute(select(statement_lines)).all()))
    calls = fake.calls.total()
    assert fetch(shop) == found
    assert fake.calls.total() - calls <= 2  # yesterday's "none" is believed only in the afternoon


def test_a_statement_that_does_not_come_is_shown_and_alerted_until_it_does(open_account):
    shop, fake = open_account("wechat")
    _, reference = sell(shop, fake, FIRST)
    day, desk = str(FIRST.date()), Desk(shop)

    def complaint():
        assert day not in fetch(shop)
        [trouble] = read(shop, lambda tx: list(troubles.current(shop.services, tx, Wording("en"))))
        assert trouble.title == f"The statement of gw for {day} has not come"
        assert "Has not come" in desk.read("/statements")
        return trouble.body

    fake.fault = "down"
    assert "503" in complaint()
    fake.fault, fake.tampered = None, True
    assert "checksum" in complaint()
    fake.tampered, fake.payments[reference].paid_at = False, None
    assert "no statement" in complaint()
    fake.payments[reference].paid_at = FIRST
    assert fetch(shop)[day] == [1, 0, 0, 0]
    assert read(shop, lambda tx: list(troubles.current(shop.services, tx, Wording("en")))) == []

    def due_at(hours):
        with shop.database.read() as tx:
            tx.now = from_datetime(noon(-1).replace(hour=16)) + round(hours * HOUR)  # midnight in Beijing
            return noon(-1).date() in fetching.missing_days(shop.services, tx, "gw")

    assert (due_at(9.99), due_at(10)) == (False, True)


@pytest.mark.parametrize(
    "url",
    [
        "http://169.254.169.254/bill",
        "http://[::ffff:100.100.100.200]/",
        "https://bills.example/",
        "file:///x",
    ],
)
def test_a_download_gets_the_guard_that_webhooks_have(url, monkeypatch):
    """Nothing is resolved or connected: both are replaced."""
    dialled = []
    monkeypatch.setattr(socket, "create_connection", lambda *given: dialled.append(given))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", ("169.254.169.254", 443))])

    with pytest.raises((Refusal, NoAnswer), match=r"metadata addresses are refused|expected an http"):
        list(fetching._downloaded(Download(url, {})))

    assert dialled == []
