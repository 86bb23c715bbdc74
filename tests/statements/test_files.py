"""Reading statement files: right values, the same after saving again, and refusals with their cause."""

import csv
import gzip
import io
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.providers.fake_alipay import FakeAlipay
from tests.providers.fake_wechat import FakeWeChat
from tests.statements import bills
from webapp.providers.accounts import KINDS as ACCOUNT_KINDS
from webapp.refusals import Refusal
from webapp.statements.files import packing
from webapp.statements.files.stripe import StripeExport
from webapp.statements.kinds import KINDS

DAY, AT = date(2030, 1, 31), datetime(2030, 1, 31, 9, 30, tzinfo=UTC)
ID = "4200000985203001310123456789"
ROWS = [(AT, "order_1", ID, "", 123450), (AT, "order_1", ID, "refund_1", 1999)]
ACCOUNT = SimpleNamespace(
    merchant_id=FakeWeChat.merchant_id, app_id=(FakeWeChat.app_id,), seller_id=FakeAlipay.seller_id
)
TEXTS = {
    "wechat": bills.wechat_bill(ROWS).decode("utf-8-sig"),
    "alipay": bills.alipay_details(DAY, ROWS).decode("gbk"),
    "gateway": (
        "time,kind,reference,transaction_id,amount,currency\r\n"
        f"2030-01-31T17:30:00+08:00,payment,order_1,{ID},1234.50,CNY\r\n"
        f"2030-01-31T09:30:00Z,refund,order_1,{ID},19.99,CNY\r\n"
    ),
    "stripe": (
        "created_utc,gross,currency,reporting_category,source_id,payment_intent_id,"
        "customer_facing_amount,customer_facing_currency\r\n"
        f'2030-01-31 09:30:00,170.00,usd,charge,ch_1,{ID},"1,234.50",cny\r\n'
        "2030-01-31 09:30:00,-170.00,usd,payout,po_1,,,\r\n"
        f"2030-01-31 09:30:00,-2.75,usd,refund,refund_1,{ID},-19.99,cny\r\n"
    ),
}


@pytest.fixture(autouse=True, scope="module")
def stripe_knows_nothing():
    """A damaged heading makes the reader ask Stripe."""
    with patch.object(StripeExport, "_records", {}):
        yield


def read(kind, file, day=DAY):
    file = file.encode() if isinstance(file, str) else file
    return list(KINDS[kind].layout(ACCOUNT, day).lines(io.BytesIO(file)))


def refusal(kind, file, day=DAY):
    with pytest.raises(Refusal) as caught:
        read(kind, file, day)
    return caught.value


def with_separator(text, separator, **options):
    rows = [
        [f"`{cell}" for cell in line[1:].split(",`")] if line.startswith("`") else next(csv.reader([line]))
        for line in text.splitlines()
    ]
    csv.writer(file := io.StringIO(), delimiter=separator, **options).writerows(rows)
    return file.getvalue()


def test_every_kind_of_account_has_statements():
    assert set(KINDS) == set(ACCOUNT_KINDS) == set(TEXTS)


@pytest.mark.parametrize("kind", TEXTS)
def test_a_file_gives_the_same_right_lines_however_it_was_saved(kind):
    text, at = TEXTS[kind], int(AT.timestamp()) * 1_000_000
    reference, refund_id = ID if kind == "stripe" else "order_1", "" if kind == "gateway" else "refund_1"
    right = [
        ("payment", at, reference, ID, "", 123450, "CNY", None),
        ("refund", at, reference, ID, refund_id, 1999, "CNY", None),
    ]
    plain = text.replace('"特级"', "")
    saved = [
        *(text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "gb18030", "utf-16", "utf-32")),
        *(text.replace("\r\n", end) for end in ("\n", "\r", "\r\n\r\n")),
        *(with_separator(text, separator) for separator in ",;\t"),
        with_separator(text, ",", quoting=csv.QUOTE_ALL),
        text.replace("\r\n", ",\r\n"),
        "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in csv.reader(plain.splitlines())),
        f"A title\n\n{text.rstrip()}",
        gzip.compress(text.encode()),
        bills.zipped({"notes.txt": b"hello", "statement.csv": text.encode("gb18030")}),
    ]

    assert [n for n, file in enumerate(saved) if read(kind, file) != right] == []


@pytest.mark.parametrize("kind", TEXTS)
def test_a_wrong_file_is_refused_with_its_cause(kind):
    text = TEXTS[kind]
    causes = {
        "statement_cut_short": [
            text[: text.rindex(ID) + 5],
            gzip.compress(text.encode())[:-9],
            bills.zipped({"a.csv": text})[:-30],
        ],
        "statement_spoiled": [
            text.replace(ID, "4.2E+27"),
            text.replace(ID, ID[:15] + "0" * 13),
            bills.zipped({"[Content_Types].xml": b"", "xl/workbook.xml": b""}),
        ],
        "statement_unreadable": [text.replace("19.99", amount) for amount in ("19.995", "1e3", "", "NaN")],
        "not_a_statement": [b"", b"%PDF-1.7\0\xff", *(TEXTS[other] for other in TEXTS if other != kind)],
    }

    assert {code: {refusal(kind, file).code for file in files} for code, files in causes.items()} == {
        code: {code} for code in causes
    }
    for days in (-1, 1):
        assert "lines of 2030-01-31" in str(refusal(kind, text, DAY + timedelta(days)))


@pytest.mark.parametrize(
    ("kind", "merchant"), [("wechat", ACCOUNT.merchant_id), ("alipay", ACCOUNT.seller_id)]
)
def test_a_bill_names_its_merchant_and_counts_its_lines(kind, merchant):
    lines = TEXTS[kind].splitlines(keepends=True)

    assert (
        refusal(kind, TEXTS[kind].replace(merchant, merchant[::-1])).code == "statement_of_another_merchant"
    )
    assert (
        refusal(kind, "".join(line for line in lines if "refund_1" not in line)).code == "statement_cut_short"
    )
    for kept in range(1, len(lines)):
        assert refusal(kind, "".join(lines[:kept])).code in ("statement_cut_short", "not_a_statement")


def test_wechats_other_layouts_and_apps():
    early = (
        "交易时间,公众账号ID,商户号,微信订单号,商户订单号,交易状态,总金额\n"
        f"`2030-01-30 23:59:59,`wx_other,`{ACCOUNT.merchant_id},`{ID},`order_1,`SUCCESS,`0.01\n总交易单数\n`1"
    )
    layout = KINDS["wechat"].layout(ACCOUNT, DAY)

    assert [(line.amount, line.excuse) for line in layout.lines(io.BytesIO(early.encode()))] == [
        (1, "other_app")
    ]
    assert (layout.has_payments, layout.has_refunds) == (True, False)


@pytest.mark.parametrize(
    ("typed", "currency", "minor"),
    [
        *(("19,99", "EUR", 1999), ("1.234,50", "EUR", 123450), ("1 234,5", "EUR", 123450), ("7", "USD", 700)),
        *(("500", "JPY", 500), ("500.00", "JPY", 500), ("1.234", "KWD", 1234), ("19.9900", "USD", 1999)),
        *(("1,234", "USD", None), ("1.230", "USD", None), ("12.000", "JPY", None), ("-1.00", "USD", None)),
    ],
)
def test_an_amount_has_one_reading_or_is_refused(typed, currency, minor):
    file = (
        f"time;kind;reference;transaction_id;amount;currency\n{AT.isoformat()};payment;a;b;{typed};{currency}"
    )

    if minor:
        assert read("gateway", file)[0].amount == minor
    else:
        assert str(refusal("gateway", file)).startswith("Line 2, column amount: expected an amount")


def test_an_export_that_lacks_one_column_is_told_which():
    for column in ("created_utc", "reporting_category"):
        assert f"lacks the column {column}" in str(refusal("stripe", TEXTS["stripe"].replace(column, "fee")))
    others = [(kind, other) for kind in TEXTS for other in TEXTS if other != kind]
    assert [pair for pair in others if "lacks" in str(refusal(pair[0], TEXTS[pair[1]]))] == []


def test_every_line_of_a_file_is_read_or_counted_as_passed_over():
    closed = bills.wechat_line(AT, "order_1", ID, "refund_2", 5).replace("`SUCCESS", "`REFUNDCLOSE")
    headings, paid, refunded = TEXTS["gateway"].splitlines(keepends=True)
    odd = "".join(
        f"{AT:%F %T},1.00,usd,{name},,,,\r\n" for name in ("fee", "fee", "new_kind", "", "a@example.com")
    )
    payments = (
        f"id,Created date (UTC),Amount,Currency,Status,PaymentIntent ID\n,{AT:%F %T},1,usd,canceled,pi_1\n"
    )
    files = [
        (
            "wechat",
            TEXTS["wechat"].replace(bills.wechat_end(2), closed + bills.wechat_end(3)).encode(),
            2,
            {"never_refunded": 1},
        ),
        ("alipay", TEXTS["alipay"].encode(), 2, {}),
        ("alipay", bills.alipay_bill(DAY, ROWS), 2, {"other_file": 2}),
        ("gateway", (paid + headings + refunded).encode(), 1, {"above_headings": 1}),
        ("stripe", (TEXTS["stripe"] + odd).encode(), 2, {"payout": 1, "fee": 2, "new_kind": 1, "unknown": 2}),
        ("stripe", payments.encode(), 0, {"never_paid": 1}),
    ]

    for kind, file, count, passed_over in files:
        layout = KINDS[kind].layout(ACCOUNT, DAY)
        assert (len(list(layout.lines(io.BytesIO(file)))), layout.passed_over) == (count, passed_over)
    for kind, known in (("wechat", "`REFUND"), ("alipay", "退款\t"), ("gateway", ",refund")):
        assert refusal(kind, TEXTS[kind].replace(known, known[0] + "NEW")).code == "statement_unreadable"


def test_a_gateways_time_needs_its_offset():
    assert "with its offset" in str(refusal("gateway", TEXTS["gateway"].replace("+08:00", "")))


def test_sizes_are_held_to_what_is_really_unpacked(monkeypatch):
    padded = TEXTS["gateway"].encode() + b"\n" * 3000
    monkeypatch.setattr(packing, "MOST_UNPACKED", 3000)
    assert {
        refusal("gateway", file).code for file in (gzip.compress(padded), bills.zipped({"a": padded}))
    } == {"too_large"}
    monkeypatch.undo()
    monkeypatch.setattr(packing, "MOST_LINES", 3000)
    assert refusal("gateway", padded).code == "too_large"
    assert "too long" in str(refusal("gateway", TEXTS["gateway"] + "x" * 20_000))


PIECES = st.sampled_from([b"", b'"', b",", b"\n", b"\r", b"`", b"#", b"\0", b"9" * 40, b"-", "٣²".encode()])
PACKINGS = st.sampled_from(
    [bytes, lambda file: gzip.compress(file, mtime=0), lambda it: bills.zipped({"a": it})]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), PIECES | st.binary(max_size=4)), max_size=3)


@settings(max_examples=600, deadline=None, database=None, derandomize=True)
@given(st.sampled_from(sorted(TEXTS)), EDITS, PACKINGS, EDITS)
def test_a_damaged_file_is_refused_or_gives_lines_that_can_be_stored(kind, edits, pack, later_edits):
    def edited(file, edits):
        for share, length, piece in edits:
            place = int(share * len(file))
            file = file[:place] + piece + file[place + length :]
        return file

    try:
        lines = read(kind, edited(pack(edited(TEXTS[kind].encode(), edits)), later_edits))
    except Refusal as refused:
        assert bills.BUYER not in str(refused)
        return
    for line in lines:
        assert 0 <= line.amount < 2**63
        assert "".join((line.reference, line.transaction_id, line.refund_id, line.currency)).isprintable()
