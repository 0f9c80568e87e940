"""When an event takes place. Summer time in Berlin runs from 28 March to 31 October 2027."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge.personal.ical import CalendarData
from talkbridge.personal.occurrences import occurrences
from talkbridge.personal.times import period
from tests.support.cloud import BERLIN, vcalendar

AT = "TZID=Europe/Berlin"
WEEKLY = f"DTSTART;{AT}:20270321T090000|DTEND;{AT}:20270321T100000|RRULE:FREQ=WEEKLY"


def expanded(*components, zone=BERLIN, start=date(2027, 1, 1), end=date(2027, 12, 31), **options):
    events = CalendarData(vcalendar(*components, **options) if components else options["text"]).components(
        "VEVENT"
    )
    return sorted(occurrences(events, zone, period(start, end, zone)), key=lambda each: each.span.start)


def starts(*components, **options):
    found = (each.start for each in expanded(*components, **options))
    return [f"{each:%m-%d}" if type(each) is date else f"{each:%m-%d %H:%M}" for each in found]


def custom_zone(offset, rule=""):
    change = f"DTSTART:16010101T000000|TZOFFSETFROM:{offset}|TZOFFSETTO:{offset}{rule}"
    return f"BEGIN:VTIMEZONE|TZID:Customized|BEGIN:STANDARD|{change}|END:STANDARD|END:VTIMEZONE"


CASES = {
    "across summer time": ([f"{WEEKLY};COUNT=2"], ["03-21 09:00", "03-28 09:00"]),
    "in a zone whose clocks change earlier": (
        ["DTSTART;TZID=America/New_York:20270312T090000|RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=3"],
        ["03-12 15:00", "03-26 14:00", "04-09 15:00"],
    ),
    "in UTC": (["DTSTART:20270321T080000Z|RRULE:FREQ=WEEKLY;COUNT=2"], ["03-21 09:00", "03-28 10:00"]),
    "floating": (["DTSTART:20270321T090000|RRULE:FREQ=WEEKLY;COUNT=2"], ["03-21 09:00", "03-28 09:00"]),
    "in a zone of Windows": (["DTSTART;TZID=Pacific Standard Time:20270701T090000"], ["07-01 18:00"]),
    "at a skipped time": (
        [f"DTSTART;{AT}:20270327T023000|RRULE:FREQ=DAILY;COUNT=3"],
        ["03-27 02:30", "03-28 03:30", "03-29 02:30"],
    ),
    "until an instant": ([f"{WEEKLY};UNTIL=20270328T070000Z"], ["03-21 09:00", "03-28 09:00"]),
    "until a second earlier": ([f"{WEEKLY};UNTIL=20270328T065959Z"], ["03-21 09:00"]),
    "until a day": ([f"{WEEKLY};UNTIL=20270328"], ["03-21 09:00", "03-28 09:00"]),
    "with a start off the rule": ([f"{WEEKLY};BYDAY=TU;COUNT=2"], ["03-21 09:00", "03-23 09:00"]),
    "left out in UTC": ([f"{WEEKLY};COUNT=3|EXDATE:20270321T080000Z,20270328T070000Z"], ["04-04 09:00"]),
    "left out by day": ([f"{WEEKLY};COUNT=2|EXDATE;VALUE=DATE:20270328"], ["03-21 09:00"]),
    "added": ([f"{WEEKLY};COUNT=1|RDATE;{AT}:20270501T120000"], ["03-21 09:00", "05-01 12:00"]),
    "moved": (
        [f"{WEEKLY};COUNT=2", "RECURRENCE-ID:20270328T070000Z|DTSTART:20270101T110000Z"],
        ["01-01 12:00", "03-21 09:00"],
    ),
    "moved out of the range": (
        [f"{WEEKLY};COUNT=2", f"RECURRENCE-ID;{AT}:20270321T090000|DTSTART:20280101T110000Z"],
        ["03-28 09:00"],
    ),
    "one cancelled": (
        [
            f"{WEEKLY};COUNT=2",
            f"RECURRENCE-ID;{AT}:20270328T090000|DTSTART;{AT}:20270328T090000|STATUS:CANCELLED",
        ],
        ["03-21 09:00"],
    ),
    "invited to one only": (["RECURRENCE-ID:20270328T070000Z|DTSTART:20270328T070000Z"], ["03-28 09:00"]),
    "a birthday with no year": (["DTSTART;VALUE=DATE:16040612|RRULE:FREQ=YEARLY"], ["06-12"]),
    "on the 31st": (["DTSTART;VALUE=DATE:20270831|RRULE:FREQ=MONTHLY"], ["08-31", "10-31", "12-31"]),
    "on the last Friday": (["DTSTART;VALUE=DATE:20271126|RRULE:FREQ=MONTHLY;BYDAY=-1FR"], ["11-26", "12-31"]),
    "a day left out by its midnight": (
        [f"DTSTART;VALUE=DATE:20270601|RRULE:FREQ=DAILY;COUNT=2|EXDATE;{AT}:20270601T000000"],
        ["06-02"],
    ),
    "every third week for years": (
        ["DTSTART;VALUE=DATE:20100105|RRULE:FREQ=WEEKLY;INTERVAL=3;BYDAY=TU,SU;UNTIL=20270201"],
        ["01-12", "01-17"],
    ),
    "never again": (["DTSTART;VALUE=DATE:20270101|RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"], ["01-01"]),
}


@pytest.mark.parametrize(("components", "expected"), CASES.values(), ids=CASES)
def test_the_starts(components, expected):
    assert starts(*components) == expected


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Europe/Berlin", "Pacific/Pago_Pago"])
def test_a_day_is_the_askers_own(zone):
    def on(day, event):
        return starts(event, zone=ZoneInfo(zone), start=date(2027, 6, day), end=date(2027, 6, day))

    all_day = "DTSTART;VALUE=DATE:20270602|DTEND;VALUE=DATE:20270603"
    assert [on(day, all_day) for day in (1, 2, 3)] == [[], ["06-02"], []]
    assert [on(day, "DTSTART:20270602T000000") for day in (1, 2)] == [[], ["06-02 00:00"]]
    assert on(3, "DTSTART:20270602T230000|DTEND:20270603T000000") == []
    assert on(20, "DTSTART;VALUE=DATE:20200601|DURATION:P20D|RRULE:FREQ=YEARLY") == ["06-01"]


@pytest.mark.parametrize(
    ("event", "end"),
    [
        (f"DTSTART;{AT}:20270327T120000|DURATION:P1D", datetime(2027, 3, 28, 10, tzinfo=UTC)),
        (f"DTSTART;{AT}:20271031T010000|DURATION:PT2H", datetime(2027, 10, 31, 1, tzinfo=UTC)),
        (f"DTSTART;{AT}:20270328T010000|DTEND;{AT}:20270328T040000", datetime(2027, 3, 28, 2, tzinfo=UTC)),
        ("DTSTART;VALUE=DATE:20270328", datetime(2027, 3, 28, 22, tzinfo=UTC)),
    ],
)
def test_the_end_when_the_clocks_change(event, end):
    assert [each.span.end for each in expanded(event)] == [end]


def test_one_events_own_zone_does_not_change_anothers():
    def start(offset):
        text = vcalendar("DTSTART;TZID=Customized:20270101T120000", zone=custom_zone(offset))
        return starts(text=text)

    assert [start("+0300"), start("-0500")] == [["01-01 10:00"], ["01-01 18:00"]]


@pytest.mark.parametrize(
    "text",
    [
        vcalendar("DTSTART:20200101T000000Z|RRULE:FREQ=SECONDLY"),
        vcalendar("DTSTART:20200101T000000Z|RRULE:FREQ=DAILY;INTERVAL=0"),
        vcalendar("DTSTART:20000101T000000Z|RRULE:FREQ=HOURLY"),
        vcalendar(
            "DTSTART;TZID=Customized:20270101T120000", zone=custom_zone("+0100", "|RRULE:FREQ=MINUTELY")
        ),
    ],
    ids=["every second", "no interval", "too many", "in its zone"],
)
def test_a_rule_that_would_take_too_long_is_refused(text):
    with pytest.raises(ValueError, match=r"hours|often"):
        expanded(text=text)
