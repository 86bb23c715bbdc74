from hypothesis import given, settings
from hypothesis import strategies as st

from webapp.queries.paging import read_cursor, write_cursor
from webapp.refusals import Refusal

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
YEAR_9001 = 221_877_000_000 * 10**6


@seeded
@given(st.integers(-YEAR_9001, YEAR_9001), st.integers(0, 2**53))
def test_a_cursor_reads_back_as_it_was_written(key, id):
    assert read_cursor(write_cursor(key, id)) == (key, id)


@seeded
@given(st.text() | st.text("-_09９ \n") | st.builds(write_cursor, st.integers(), st.integers()))
def test_any_text_gives_numbers_that_a_database_takes_or_a_refusal(text):
    try:
        numbers = read_cursor(text)
    except Refusal as refusal:
        assert refusal.code == "bad_cursor"
    else:
        assert all(abs(number) < 2**63 for number in numbers)
