from decimal import Decimal

import pytest

from webapp.console.amounts import read_amount, read_count
from webapp.refusals import Refusal

READINGS = {
    "88": ("88", "88.", "88.00", "¥88", "￥８８", "88元", "88 块", "$ 88", "\u200e88\n"),
    "0.5": (".5", "0.50", "0。5", "0.500"),
    "1250": ("1250", "1,250", "$1,250.00", "1 250", "1\u202f250,00", "1.250,00", "1’250.00"),
    "1250000": ("1,250,000", "12,50,000", "1.250.000", "125万", "125万元"),
}


def test_an_amount_with_one_reading_is_read():
    for value, spellings in READINGS.items():
        for text in spellings:
            assert read_amount(text) == (Decimal(value), ""), text
    assert read_amount("1.250", "KWD") == (Decimal("1.25"), "KWD")


def test_a_currency_that_is_named_counts():
    for text, currency in (
        ("88 cny", "CNY"),
        ("CN¥88", "CNY"),
        ("88人民币", "CNY"),
        ("€88", "EUR"),
        ("88美元", "USD"),
    ):
        assert read_amount(text) == read_amount(text, currency) == (88, currency)
        assert read_amount(text, "GBP") is None


def test_what_is_no_amount_is_not_read():
    for text in ("", ".", "-5", "(5)", "1e3", "12 50", "1,2,3", "1.2.3", "88块5", "5k", "NaN"):
        assert read_amount(text) is None, text
        assert read_count(text) is None, text
    assert [read_count(text) for text in ("1,500", "１５", "15.0", "1.5", "$5")] == [1500, 15, 15, None, None]


@pytest.mark.parametrize("read", [read_amount, read_count])
def test_two_readings_are_asked_about(read):
    for text, readings in (("1,5", "1.5 or 15"), ("12,50", "12.5 or 1250"), ("1.250", "1.25 or 1250")):
        with pytest.raises(Refusal, match=f"mean {readings}\\?"):
            read(text)
