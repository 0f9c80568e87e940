"""Lists of numbers, as they are written and read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkbridge.common.number_lists import LONGEST_LIST, read_numbers, write_numbers


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("8, 9", [8, 9]),
        ("9,8", [8, 9]),
        ("#8 and #10", [8, 10]),
        ("8 \u2013 10, and 12", [8, 9, 10, 12]),
        ("8 to 9", [8, 9]),
        ("100,101", [100, 101]),
        *((text, []) for text in ("10-8", "1-51", "1,200", "8 9", "8-9-10", "08, 9", "8.5, 9", "")),
    ],
)
def test_a_list_is_read_only_if_it_has_one_meaning(text, numbers):
    assert read_numbers(text) == numbers


@given(st.sets(st.integers(1, 70), min_size=1, max_size=LONGEST_LIST))
def test_what_is_written_reads_back(numbers):
    assert read_numbers(write_numbers(numbers)) == sorted(numbers)
