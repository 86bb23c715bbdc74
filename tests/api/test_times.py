"""The Java, PHP and JavaScript samples are the output of OpenJDK 17, PHP 8.2 and Node 20.

Go's follow the layouts of its `time` package.
"""

from datetime import UTC, datetime

import pytest

from tests.api.calls import refused
from webapp.clock import parse_time, to_datetime

JAVA = [
    "2027-03-01T18:00+08:00",
    "2027-03-01T18:00+08:00[Asia/Shanghai]",
    "2027-03-01T18:00+08:00[GMT+08:00]",
    "2027-03-01T10:00Z",
    "2027-03-01T10:00Z[Europe/London]",
    "2027-03-01T15:45:30+05:45:30",
    "2027-03-01T18:00:00.000+0800",
    "Mon, 1 Mar 2027 18:00:00 +0800",
    "Mon Mar 01 10:00:00 UTC 2027",
    "Mon Mar 01 18:00:00 GMT+08:00 2027",
]
PHP = [
    "2027-03-01T04:00:00-06:00",
    "2027-03-01T15:45:00+0545",
    "+2027-03-01T18:00:00+08:00",
    "2027-03-01 18:00:00 Asia/Shanghai",
    "Mon, 01 Mar 2027 07:00:00 -0300",
    "Mon, 01 Mar 27 18:00:00 +0800",
    "Monday, 01-Mar-2027 07:00:00 -03",
    "Monday, 01-Mar-27 15:45:00 GMT+0545",
    {"date": "2027-03-01 04:00:00.000000", "timezone_type": 3, "timezone": "America/Chicago"},
    {"date": "2027-03-01 10:00:00.000000", "timezone_type": 3, "timezone": "UTC"},
    {"date": "2027-03-01 15:45:00.000000", "timezone_type": 1, "timezone": "+05:45"},
]
JAVASCRIPT = [
    "2027-03-01T10:00:00.000Z",
    "Mon, 01 Mar 2027 10:00:00 GMT",
    "Mon Mar 01 2027 04:00:00 GMT-0600 (Central Standard Time)",
    "Mon Mar 01 2027 18:00:00 GMT+0800 (中国标准时间)",
]
GO = [
    "2027-03-01 10:00:00 +0000 UTC",
    "2027-03-01 18:00:00 +0800 CST m=+1800.000012345",
    "2027-03-01 06:30:00 -0330 -0330",
    "01 Mar 27 18:00 +0800",
    "Mon Mar  1 10:00:00 UTC 2027",
    "Mon Mar 01 04:00:00 -0600 2027",
]
UNCLEAR = [
    ("2027-03-01T18:00", "no offset"),
    ("2027-03-01 18:00:00", "no offset"),
    ("2027-03-01T18:00[Asia/Shanghai]", "no offset"),
    ("Mon Mar  1 18:00:00 2027", "no offset"),
    ("Mon Mar 01 18:00:00 CST 2027", "abbreviation"),
    ("Monday, 01-Mar-2027 04:00:00 CST", "abbreviation"),
    ({"date": "2027-03-01 18:00:00.000000", "timezone_type": 2, "timezone": "CST"}, "abbreviation"),
    ("2027-11-07 01:30:00 America/Chicago", "skip or repeat"),
    ("2027-03-14 02:30:00 America/Chicago", "skip or repeat"),
    ("2027-03-01 18:00:00 Asia/Nowhere", "no time zone"),
    ("2027-03-01 18:00:00 America/Argentina", "no time zone"),
    ("Tue, 01 Mar 2027 10:00:00 GMT", "weekday"),
    ("2027-02-29T10:00Z", "no such date"),
    ("0001-01-01T00:00:00Z", "1970 to 9000"),
    ("2027-03-01 18:00:00 GMT+8", "expected a time with an offset"),
    ("2027-03-01T18:00:00Z +0800", "expected a time with an offset"),
    ("3/1/2027, 6:00:00 PM", "expected a time with an offset"),
    (1803895200, "as text"),
]


@pytest.mark.parametrize("written", [*JAVA, *PHP, *JAVASCRIPT, *GO], ids=str)
def test_one_moment_is_read_however_it_is_written(written):
    assert to_datetime(parse_time(written)) == datetime(2027, 3, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("fraction", "microseconds"), [("5", 500_000), ("000123", 123), ("999999999", 999_999)]
)
def test_a_fraction_is_kept_to_the_microsecond(fraction, microseconds):
    assert parse_time(f"1970-01-01T08:00:00.{fraction}+08:00[Asia/Shanghai]") == microseconds


@pytest.mark.parametrize(("written", "cause"), UNCLEAR, ids=str)
def test_a_time_without_exactly_one_reading_is_refused_with_its_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(written)


def test_the_api_takes_them_and_passes_on_the_cause(api):
    php = {"date": "2020-03-01 18:00:00.000000", "timezone_type": 3, "timezone": "Asia/Shanghai"}
    for written in ("2020-03-01T18:00+08:00", php):
        assert api.order(api.place(deadline=written))["deadline"] == "2020-03-01T10:00:00.000000Z"

    answer = api.call("POST", "/orders", api.new_order(deadline="2020-03-01T18:00"))
    assert "no offset" in refused(answer, 422, "invalid", "deadline")["detail"]
