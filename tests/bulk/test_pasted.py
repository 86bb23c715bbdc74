import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webapp.bulk import pasted
from webapp.console import csv_file
from webapp.orders import terms
from webapp.refusals import Refusal

ORDERS = {
    *("A1", "A2", "A3", "A4", "#1001", "#1002", "0042", "100", "2", "9", "订单-7", "=cmd", "1E+5"),
    *("INV 2027 1", "INV 2027 2", "B,1", "B,2", "INV/2027/0001", 'say "hi"', "202701020000000123"),
}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def read(text, orders=ORDERS, column=None):
    return pasted.read(text, lambda numbers: orders & set(numbers), column)


@pytest.mark.parametrize(
    "text",
    [
        "A1\nA2\nA3",
        "A1\r\nA2\r\n\r\nA3\r\n",
        "A1\rA2\rA3",
        "A1, A2,A3,",
        "A1，A2、A3；",
        "A1 A2\u00a0A3",
        "Ａ１\nＡ２\nＡ３",
        "\ufeff A1\u200b \n\u3000A2\n\u202aA3\u202c",
        '"A1","A2", “A3”',
        "'A1', 'A2', 'A3'",
        '="A1"\n="A2"\n="A3"',
        "#A1\n# A2\n＃A3",
        "a1\na2\na3",
        "Order number\nA1\nA2\nA3",
        "From finance\norder\nA1\nA2\nA3",
        "订单号：\nA1\nA2\nA3",
        "Refunds, January\n\nCustomer,Order No.,Amount\nA4,A1,100\nBo,A2,2\nCy,A3,9",
        "Please close these:\nA1,\nA2,\nA3",
        'order,note\nA1,"see\nA4"\nA2,\nA3,',
        "Number\tOrder\n2\tA1\n9\tA2\n100\tA3",
    ],
)
def test_a_list_reads_the_same_however_it_was_pasted(text):
    reading = read(text)
    assert (reading.numbers, reading.missing, reading.repeated) == (["A1", "A2", "A3"], [], 0)


@pytest.mark.parametrize(
    ("text", "numbers", "missing"),
    [
        ("INV 2027 1\nB,2\nINV/2027/0001", ["INV 2027 1", "B,2", "INV/2027/0001"], []),
        ("B,1\nB,2", ["B,1", "B,2"], []),
        ('INV 2027 1, "B,2", A1; INV 2027 2', ["INV 2027 1", "B,2", "A1", "INV 2027 2"], []),
        ("INV 2027 1\nINV 2027 8", ["INV 2027 1"], ["INV 2027 8"]),
        ("1001\n#1002\n１００", ["#1001", "#1002", "100"], []),
        ("42", [], ["42"]),
        ("Order number", [], []),
        ("1,001\n1002.0\n100.5", ["#1001", "#1002"], ["100.5"]),
        ("1E+5", ["1E+5"], []),
    ],
)
def test_the_reading_that_names_real_orders_wins(text, numbers, missing):
    reading = read(text)
    assert (reading.numbers, reading.missing) == (numbers, missing)


@pytest.mark.parametrize("text", ["A1 A7 A2", "A1, A7, A2"])
def test_a_row_that_is_not_all_orders_may_be_a_record_so_it_asks(text):
    with pytest.raises(pasted.WhichColumn):
        read(text)
    reading = read(text, column=pasted.EVERY_COLUMN)
    assert (reading.numbers, reading.missing) == (["A1", "A2"], ["A7"])


def test_a_piece_of_an_unknown_number_is_not_taken_for_an_order():
    with pytest.raises(pasted.WhichColumn):
        read("B,1\nB,9")
    with pytest.raises(Refusal, match="Line 2"):
        read("INV 2027 1\nINV 2027 9")


def test_repeats_are_counted_once():
    reading = read("A1\n#A1\nA2\nX\nX\na1")
    assert (reading.numbers, reading.missing, reading.repeated) == (["A1", "A2"], ["X"], 3)


@pytest.mark.parametrize("rounded", ["2.02701E+17", "2,02701E+17", "202701020000000000"])
@pytest.mark.parametrize("shape", ["{0}\n{0}\nA1", "{0}\tLi\n{0}\tBo\nA1\tCy"])
def test_a_number_that_a_spreadsheet_rounded_is_named_and_never_guessed(rounded, shape):
    reading = read(shape.format(rounded), column=1)
    assert (reading.numbers, reading.missing, reading.rounded) == (["A1"], [], [rounded] * 2)


NUMERIC = {str(n) for n in range(1, 3000)}


def test_a_known_heading_picks_its_column_though_customer_ids_match_orders():
    assert read("Order ref\tCustomer ID\n1501\t1590", NUMERIC).numbers == ["1501"]


@pytest.mark.parametrize(
    ("text", "column", "numbers"),
    [
        ("1001\tAlice\t2500", 1, ["1001"]),
        ("1001,Alice,2500", 1, ["1001"]),
        ("1501\t1590", 1, ["1501"]),
        ("1501\t\n\t1590", 1, ["1501"]),
        ("1001 2500\n1002 300", 1, ["1001", "1002"]),
        ("1001,Li Lei,25\n1002,Bo,3", 1, ["1001", "1002"]),
        ("Ref;Amount\n1001;19,90\n1002;5,00", 1, ["1001", "1002"]),
        ("Number\tRef\n1\t1001\n2\t1002", 2, ["1001", "1002"]),
        ("订单号,商户订单号\n7,1001\n8,1002", 2, ["1001", "1002"]),
        ("1001\t1002\t1003", pasted.EVERY_COLUMN, ["1001", "1002", "1003"]),
        ("1001,1002\n1003 1004", pasted.EVERY_COLUMN, ["1001", "1002", "1003", "1004"]),
    ],
)
def test_without_one_known_heading_the_person_picks_the_column(text, column, numbers):
    with pytest.raises(pasted.WhichColumn) as asked:
        read(text, NUMERIC)
    assert numbers[0] in asked.value.samples[column or 1]
    reading = read(text, NUMERIC, column)
    assert (reading.numbers, reading.missing) == (numbers, [])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("1001 refund 25 on 3 May", 1),
        ("订单号\r\n1002\r\n\r\n1001 退款 25 元", 4),
        ("Please close 1001, 1002 and 1003", 1),
        ("Hello, close 1001\nand 25 more, thanks", 1),
    ],
)
def test_prose_is_refused_with_its_line(text, line):
    with pytest.raises(Refusal) as refused:
        read(text, NUMERIC)
    assert (refused.value.code, refused.value.facts) == (
        "prose",
        {"line": line, "text": text.split("\n")[line - 1]},
    )


def test_it_says_what_it_passed_over_in_a_table():
    reading = read("Row\tRef\n1\tX1\n2\t\n3\tA3", column=2)
    assert (reading.headings, reading.columns, reading.blank) == (["Row Ref"], [2], 1)
    assert (reading.numbers, reading.missing) == (["A3"], ["X1"])


@pytest.mark.parametrize("row", ['A2,"Bo,5', 'A2,5,"Bo'])
def test_a_quote_that_never_closes_does_not_swallow_rows_unseen(row):
    with pytest.raises(Refusal, match="quotation mark"):
        read(f"order,customer,amount\nA1,Ada,5\n{row}\nA3,Cy,5\nA4,Di,5")


@pytest.mark.parametrize("separator", ["\n", ","])
def test_ten_thousand_orders_are_read_and_one_more_is_refused(separator):
    numbers = [f"ORDER-2027-{n:05}" for n in range(10_001)]
    assert read(separator.join(numbers[:-1]), set(numbers)).numbers == numbers[:-1]
    with pytest.raises(Refusal, match="10,000 orders at most"):
        read(separator.join(numbers), set(numbers))


number = st.text("AB01 ,;#/\"'=-E.订１\u200c", min_size=1, max_size=12).filter(str.strip)
distinct = st.lists(number, min_size=1, max_size=8, unique_by=lambda text: text.lstrip("'"))


@seeded
@given(distinct, st.lists(st.text(max_size=20), min_size=8, max_size=8))
def test_our_own_export_reads_back_as_its_orders(numbers, customers):
    rows = [[number, customer, 100] for number, customer in zip(numbers, customers, strict=False)]
    exported = b"".join(csv_file.stream(["Order number", "Customer", "Amount"], [rows])).decode()
    assert read(exported, set(numbers)).numbers == numbers


@seeded
@given(distinct, st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_any_real_numbers_are_read_from_lines_of_their_own(numbers, line_end):
    assert read(line_end.join(numbers), set(numbers)).numbers == numbers


@seeded
@given(
    st.lists(st.sampled_from([*sorted(ORDERS), *"\n\t,;\"' \x00", "order"]) | st.text(max_size=5)).map(
        "".join
    )
)
def test_any_text_gives_real_orders_or_a_refusal(text):
    try:
        reading = read(text, column=1)
    except Refusal as refusal:
        assert refusal.code in ("open_quote", "prose")
    else:
        assert set(reading.numbers) <= ORDERS and len(set(reading.numbers)) == len(reading.numbers)
        assert all(each.isprintable() for each in reading.missing + reading.headings)


@pytest.mark.parametrize("mark", "\u00ad\u061c\u200b\u200c\u200d\u200e\u202a\u2060\u2066\u2069\ufeff")
def test_a_list_and_the_search_box_overlook_the_same_invisible_characters(mark):
    reading = read(f"{mark}A{mark}1{mark}\n{mark}\nA2 {mark} A3", column=pasted.EVERY_COLUMN)

    assert (reading.numbers, reading.missing) == (["A1", "A2", "A3"], [])
    assert terms.plain(f"{mark}A{mark}1{mark}") == terms.plain("A1")


@pytest.mark.parametrize("shape", ["{}\nA1", "{}, A1", "“{}” A1", "Order number,Amount\n{},5\nA1,6"])
def test_a_number_that_holds_a_joiner_is_told_from_its_twin_without_one(shape):
    joined = "می\u200cخر-7"

    assert read(shape.format(joined), {joined, joined.replace("\u200c", ""), "A1"}).numbers == [joined, "A1"]
