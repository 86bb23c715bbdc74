"""Uploaded statements, judged against the gateway's own books."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from tests.console.desks import Desk
from tests.statements.helping import HEADINGS, cases, checked, counts, noon, pay, refund_quietly, sell, send
from tests.support.shops import TESTER, account_for, new_gateway
from tests.support.waiting import eventually
from webapp.erasure.deletion import delete_orders
from webapp.queries import listing
from webapp.statements import loading, only_ours
from webapp.store.tables.statements import statement_lines, statements

AT, NEXT = noon(3), noon(2)
DAY, NEXT_DAY = AT.date(), NEXT.date()


def rows_in(shop, table):
    with shop.database.read() as tx:
        return tx.execute(select(func.count()).select_from(table)).scalar()


def test_each_line_is_matched_or_goes_its_own_way(shop, monkeypatch):
    monkeypatch.setattr(loading, "BATCH", 3)
    monkeypatch.setattr(only_ours, "PAGE", 2)
    gateway = shop.gateway
    for minutes in (0, 0, 0, 0, 1):
        sell(shop, AT + timedelta(minutes=minutes))
    untold, dearer, left_out = sell(shop, AT, told=False), sell(shop, AT, amount=700), sell(shop, AT)
    closed = shop.place_with_attempt()
    shop.act(closed, "close")
    gateway.set_state(closed, "paid")
    gateway.payments[closed].paid_at = AT
    pay(gateway, gateway.open("stranger", 250, "USD").reference, AT)
    unpaid = shop.place_with_attempt()
    lines = gateway.statement(DAY).decode().replace(",7.00,", ",7.50,").splitlines()
    lines = [line for line in lines if f",{left_out}," not in line]
    lines += [f"{AT.isoformat()},payment,{name},made-up-{name},1.00,USD" for name in (unpaid, "nobody")]
    file = "\n".join(lines).encode()

    first = checked(shop, file, DAY)

    assert counts(first) == [5, 5, 1, 1]
    assert [shop.order(number)["received"] for number in (untold, closed, dearer, unpaid)] == [
        100,
        100,
        700,
        0,
    ]
    assert (shop.order(untold)["status"], shop.order(unpaid)["status"]) == ("paid", "pending")
    opened = [
        *(("only_on_statement", ""), ("only_on_statement", unpaid), ("paid_after_close", closed)),
        *(("statement_differs", dearer), ("unmatched_payment", "")),
    ]
    assert cases(shop) == opened
    resaved = file.decode().replace(",", ";").replace("\n", "\r\n").encode("utf-16")
    assert [(it.status, it.json()) for it in (send(shop, file, DAY), send(shop, resaved, DAY))] == [
        (200, first)
    ] * 2

    assert counts(checked(shop, gateway.statement(NEXT_DAY), NEXT_DAY)) == [0, 0, 0, 0]
    assert cases(shop) == [("not_on_statement", left_out), *opened]
    assert shop.call("POST", f"/orders/{left_out}/confirm").json()["code"] == "open_case"

    # A dismissed difference stays so in a later file, and one that the file puts right ends.
    ids = {(it["reason"], it["number"]): it["id"] for it in shop.ok("GET", "/cases")["cases"]}
    for key in (("not_on_statement", left_out), ("only_on_statement", None)):
        assert shop.ok("POST", f"/cases/{ids[key]}/dismiss", {"reason": "Looked it up"})["ended_at"]
        assert shop.call("POST", f"/cases/{ids[key]}/dismiss").json()["code"] == "case_ended"
    second = checked(shop, file.replace(b",7.50,", b",7.00,"), DAY)
    eventually(lambda: cases(shop) == [opened[1], opened[2], opened[4]])
    assert shop.ok("GET", "/cases", reason="only_on_statement")["cases"][0]["id"] == ids[opened[1]]
    assert counts(second) == [9, 2, 1, 0]
    assert shop.ok("GET", f"/statements/{first['id']}") == first | {"replaced_by": second["id"]}
    assert shop.act(left_out, "confirm")["status"] == "confirmed"
    assert shop.stats()["stuck"] == 2

    # Found only when its batch is stored, and still it leaves nothing.
    before = rows_in(shop, statements), rows_in(shop, statement_lines)
    assert "twice" in send(shop, file + b"\n" + lines[1].encode(), DAY).json()["detail"]
    assert (rows_in(shop, statements), rows_in(shop, statement_lines)) == before

    desk = Desk(shop)
    assert "Stuck: 1" in desk.read("/statements")
    for shown, rows in {"open": 1, "all": 12, "matched": 9, "only_theirs": 2, "only_ours": 1}.items():
        assert desk.read(f"/statements/{second['id']}?show={shown}").count("data-found=") == rows
    assert desk.press(f"/orders/{unpaid}", "Dismiss", reason="A test line")["ok"]
    assert "All explained" in desk.read("/statements")


def test_midnight_and_days_before_we_began_raise_no_noise(open_shop):
    shop = open_shop()
    midnight = NEXT.replace(hour=0)
    sell(shop, AT)
    late, early = sell(shop, midnight - timedelta(seconds=1)), sell(shop, midnight)
    books = shop.gateway.payments
    books[late].paid_at, books[early].paid_at = books[early].paid_at, books[late].paid_at
    for name, at in {"old": noon(9), "that-morning": AT - timedelta(hours=3)}.items():
        pay(shop.gateway, shop.gateway.open(name, 100, "USD").reference, at)
    shop.gateway.log.clear()

    found = [
        counts(checked(shop, shop.gateway.statement(at.date()), at.date()))
        for at in (noon(9), AT, NEXT, noon(1))
    ]

    assert found == [[0, 1, 0, 0], [2, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert (cases(shop), list(shop.gateway.log)) == ([], [])


def test_the_payment_of_a_deleted_order_raises_no_noise(open_shop):
    shop = open_shop()
    sell(shop, AT)
    shop.act(old := sell(shop, AT), "confirm")
    shop.database.write(lambda tx: delete_orders(tx, TESTER, [listing.by_number(tx, [old])[old]]))

    assert counts(checked(shop, shop.gateway.statement(DAY), DAY)) == [1, 1, 0, 0]
    assert cases(shop) == []


def test_a_shared_account_is_asked_only_about_our_orders(open_shop):
    gateway = new_gateway()
    shop = open_shop(
        gateway=gateway, providers={"gw": account_for(gateway, shared=True, check_after_seconds=[3600])}
    )
    sell(shop, AT)
    untold = sell(shop, AT, told=False)
    pay(gateway, gateway.open("another-system", 100, "USD").reference, AT)
    refund_quietly(gateway, "another-system", 30, AT)

    assert counts(checked(shop, gateway.statement(DAY), DAY)) == [1, 3, 0, 0]
    assert (cases(shop), [call.reference for call in gateway.log]) == ([], [untold])
    assert shop.order(untold)["status"] == "paid"


def test_our_refunds_are_matched_and_one_that_no_statement_has_opens_a_case(shop):
    numbers = [shop.place_with_attempt(confirm_after_seconds=3600) for _ in range(3)]
    for number in numbers:
        shop.gateway.pay(number, 150)
        shop.notify(number)
        shop.act(number, "refund")
        shop.until(number, refunded=50)
    plain, own_id, left_out = numbers
    now = datetime.now(UTC)
    lines = [
        f"{now.isoformat()},payment,{number},{shop.gateway.payments[number].transaction_id},1.50,USD"
        for number in numbers
    ]
    lines += [f"{now.isoformat()},refund,{plain},{shop.gateway.payments[plain].transaction_id},0.50,USD"]
    lines += [f"{now.isoformat()},refund,{own_id},the-refunds-own-id,-0.50,USD"]
    lines += [f"{now.isoformat()},refund,{own_id},made-up,0.50,USD"]

    assert counts(checked(shop, (HEADINGS + "\n".join(lines)).encode(), now.date())) == [5, 1, 1, 0]
    checked(shop, HEADINGS.encode(), now.date() + timedelta(days=1))

    assert cases(shop) == [("not_on_statement", left_out), ("only_on_statement", own_id)]
    assert shop.order(own_id)["refunded"] == 50


def test_a_provider_that_is_down_is_asked_again_and_people_are_alerted(open_shop, receiver, monkeypatch):
    monkeypatch.setattr("webapp.workers.statements.IDLE_SECONDS", 0.1)
    monkeypatch.setattr("webapp.workers.alerter.LOOK_EVERY_SECONDS", 0.1)
    told = []
    monkeypatch.setattr(
        "webapp.alerts.channels.Channel.send", lambda _, message: told.append(message) or True
    )
    shop = open_shop(alert_urls=[receiver.url.replace("http", "json")])
    untold = sell(shop, AT, told=False)
    shop.gateway.fault = "down"

    assert counts(checked(shop, shop.gateway.statement(DAY), DAY)) == [0, 1, 0, 0]
    assert (shop.order(untold)["received"], cases(shop)) == (0, [])
    eventually(lambda: told)
    assert told[0].title == f"The statement of gw for {DAY} differs from our books"

    shop.gateway.fault = None
    shop.until(untold, status="paid")


def test_only_a_lead_uploads_and_a_refusal_changes_nothing(open_shop, monkeypatch):
    shop = open_shop()
    sell(shop, AT, told=False)
    file = shop.gateway.statement(DAY)
    refused = [
        send(shop.as_role("agent"), file, DAY),
        send(shop, file, DAY, "elsewhere"),
        send(shop, file, "3 January"),
        send(shop, file, "9999-12-31"),
        send(shop, file, NEXT_DAY),
        send(shop, b"", DAY),
        send(shop, file + file.splitlines()[1][:30], DAY),
    ]
    monkeypatch.setattr("webapp.statements.files.packing.MOST_SENT", len(file) - 1)
    refused.append(send(shop, file, DAY))
    monkeypatch.undo()

    assert [each.json()["code"] for each in refused] == [
        *("forbidden", "unknown_provider", "invalid", "statement_of_no_day", "statement_of_another_day"),
        *("not_a_statement", "statement_cut_short", "too_large"),
    ]
    assert (rows_in(shop, statements), list(shop.gateway.log)) == (0, [])
    assert send(shop.as_role("lead"), file, DAY).status == 201
