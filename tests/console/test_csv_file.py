import pytest

from webapp.console import csv_file
from webapp.currencies import in_major_units


@pytest.mark.parametrize("text", ["=1+1", "+86 138", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_no_cell_runs_as_a_formula(text):
    assert csv_file.as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["0042", "202701020000000123", "1E5", "12-3", "1/2", "1.10", "MAR1", "true"])
def test_text_that_looks_like_a_number_or_a_date_stays_text(text):
    assert csv_file.as_text(text) == f"{text}\t"


@pytest.mark.parametrize("text", ["", "1001", "A0042", "#1001", "李雷", "May", "INV/2027/0001"])
def test_other_text_is_left_alone(text):
    assert csv_file.as_text(text) == text


def test_money_has_its_currencys_decimals_and_the_file_says_that_it_is_utf8():
    row = [in_major_units(1990, currency) for currency in ("USD", "JPY", "KWD")] + [
        in_major_units(0, "CLF"),
        -3,
    ]
    assert (
        b"".join(csv_file.stream(["金额"], [[row]])).decode()
        == '\ufeff"金额"\r\n19.90,1990,1.990,0.0000,-3\r\n'
    )
