"""The days and times that a model writes."""

# ruff: noqa: DTZ001

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge import Failed
from talkbridge.agents.builtin.times import read_when

NOW = datetime(2027, 3, 25, 10, 5, tzinfo=ZoneInfo("Europe/Berlin"))  # a Thursday


@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("Tomorrow", None, date(2027, 3, 26)),
        ("thursday", None, date(2027, 3, 25)),
        ("monday at 2:30 pm", None, datetime(2027, 3, 29, 14, 30)),
        ("today 12am", None, datetime(2027, 3, 25, 0)),
        ("2027-04-01", None, date(2027, 4, 1)),
        ("2027-04-01 00:00", None, datetime(2027, 4, 1)),
        ("friday", date(2027, 3, 29), date(2027, 4, 2)),
        ("at 15:00", None, datetime(2027, 3, 25, 15)),
        ("15:00", datetime(2027, 3, 29, 14), datetime(2027, 3, 29, 15)),
    ],
)
def test_days_and_times_are_read_as_models_write_them(text, start, expected):
    assert read_when(text, NOW, start=start) == expected


@pytest.mark.parametrize(
    "text", ["", "next friday", "friday 3", "12.03", "13pm", "2027-02-30", "03/04/2027", "25:00"]
)
def test_an_unclear_time_is_refused(text):
    with pytest.raises(Failed, match="YYYY-MM-DD"):
        read_when(text, NOW)


@pytest.mark.parametrize(("text", "day"), [("monday", 22), ("thursday", 25), ("friday", 19), ("09:00", 25)])
def test_a_weekday_in_the_past_is_the_latest(text, day):
    assert read_when(text, NOW, is_past=True).day == day
