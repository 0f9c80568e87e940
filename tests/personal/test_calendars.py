"""Reading and changing a person's events and tasks. Alice and Bob live in Berlin."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import pytest

from talkbridge.language import english
from talkbridge.nextcloud import CancelEvent, CompleteTask, CreateEvent, CreateTask, MoveEvent, SaveFile
from talkbridge.personal import write_steps
from talkbridge.personal.busy import busy_times
from talkbridge.personal.calendars import LONGEST_TEXT, MOST_ATTENDEES
from talkbridge.personal.times import asked_range, span_text
from talkbridge.talk.client.multistatus import xml_body
from tests.support.cloud import BERLIN, needs_a_real_server, refused
from tests.support.saying import saying

pytestmark = pytest.mark.anyio

DAY = date(2027, 6, 2)
AT = "TZID=Europe/Berlin"
MEETING = f"SUMMARY:Review|DTSTART;{AT}:20270602T090000|DTEND;{AT}:20270602T100000"
SERIES = f"SUMMARY:Weekly|DTSTART;{AT}:20270321T090000|DTEND;{AT}:20270321T100000|RRULE:FREQ=WEEKLY;COUNT=3"


def event(start="2027-06-02T09:00", end="2027-06-02T10:00", **fields):
    return CreateEvent(**{"target": "Review"} | fields, start=start, end=end)


def invitation(organiser, attendee, answer="ACCEPTED"):
    return f"ORGANIZER:mailto:{organiser.email}|ATTENDEE;PARTSTAT={answer}:mailto:{attendee.email.upper()}"


async def busy(asker, *names):
    found = await busy_times(asker.account, names, asked_range(DAY, DAY, BERLIN))
    return [
        [f"{p.start.astimezone(BERLIN):%H}-{p.end.astimezone(BERLIN):%H}" for p in found[n]] for n in names
    ]


async def tasks(person):
    return await person.calendars.tasks()


async def share(owner, path, person, *, writable):
    rights = "<oc:read-write/>" if writable else ""
    sharee = f"<oc:set><d:href>principal:principals/users/{person.id}</d:href>{rights}</oc:set>"
    await owner.send("POST", path, xml_body("oc:share", sharee), headers={"Content-Type": "application/xml"})


# Reading


async def test_a_day_has_its_events_in_the_askers_zone(cloud, alice):
    await alice.add(
        "SUMMARY:Holiday|DTSTART;VALUE=DATE:20270601|DTEND;VALUE=DATE:20270603|TRANSP:TRANSPARENT"
    )
    await alice.add("SUMMARY:Next day|DTSTART;VALUE=DATE:20270603")
    await alice.add("SUMMARY:Pills|DTSTART:20270602T233000")
    await alice.add(f"{MEETING}|LOCATION:Room 1\\, left|ATTENDEE;CN=Carol:mailto:c@example.org")
    await alice.add(f"{MEETING}|STATUS:CANCELLED")
    await alice.add(
        f"{MEETING}|ORGANIZER:mailto:x@example.org|ATTENDEE;PARTSTAT=DECLINED:mailto:{alice.email}"
    )
    holiday, review, pills = await alice.events(DAY, DAY)
    assert (holiday.start, holiday.end, holiday.busy) == (date(2027, 6, 1), DAY, False)
    assert (review.location, review.attendees, review.busy) == ("Room 1, left", ["Carol"], True)
    assert pills.start == datetime(2027, 6, 2, 23, 30, tzinfo=BERLIN)
    assert await alice.living_in("Pacific/Pago_Pago").starts(DAY, DAY) == ["06-01", "06-02 23:30"]
    assert await alice.living_in("Pacific/Kiritimati").starts(DAY, DAY) == [
        "06-01",
        "06-02 21:00",
        "06-02 23:30",
    ]


async def test_what_an_event_brings_with_it_is_limited(alice):
    crowd = "".join(f"|ATTENDEE:mailto:{n}@example.org" for n in range(MOST_ATTENDEES + 1))
    await alice.add(f"{MEETING}|DESCRIPTION:{'x' * 5000}{crowd}|RRULE:FREQ=HOURLY")
    first = (await alice.events(DAY, DAY))[0]
    assert (len(first.description), len(first.attendees)) == (LONGEST_TEXT, MOST_ATTENDEES)
    for _ in range(10):
        await alice.add(f"{MEETING}|RRULE:FREQ=DAILY")
    with refused("own_calendar.too_many_events"):
        await alice.events()


@pytest.mark.slow
def test_the_daemon_and_the_test_kit_start_without_icalendar():
    modules = "talkbridge.testing, talkbridge.personal.reads, talkbridge.personal.actions"
    code = f"import sys, {modules}; print('icalendar' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120) == "False\n"


HOURS = ",".join(map(str, range(24)))


@pytest.mark.parametrize(
    "odd",
    [
        f"DTSTART;{AT}:20270602T090000|RRULE:FREQ=MINUTELY;COUNT=5",
        f"DTSTART;{AT}:20270602T090000|RRULE:FREQ=DAILY;BYHOUR={HOURS};BYMINUTE={HOURS}",
        "DTSTART;TZID=Somewhere East:20270602T090000",
    ],
    ids=["every minute", "too often for the range", "in an unknown zone"],
)
async def test_an_event_that_cannot_be_followed_is_named_and_harms_no_other(alice, odd):
    await alice.add(f"SUMMARY:Odd\\, very|{odd}")
    await alice.add(MEETING)
    unread, review = await alice.events(DAY, DAY + timedelta(6))
    assert (unread.unread, unread.title) == (True, saying("own_unread.event", title="Odd, very"))
    assert (review.unread, review.title) == (False, "Review")
    with refused("own_calendar.unreadable"):  # or she would seem free
        await busy_times(alice.account, [alice.id], asked_range(DAY, DAY + timedelta(6), BERLIN))
    await alice.do(CancelEvent(target=review.id))


async def test_a_task_that_cannot_be_read_is_named_and_harms_no_other(alice):
    await alice.make_calendar("Chores", "VTODO")
    for task in ("SUMMARY:Odd|DUE;TZID=Somewhere East:20270602T090000", "SUMMARY:Plain"):
        await alice.add(task, calendar="chores", kind="VTODO")
    titles = [each.title for each in await alice.calendars.tasks()]
    assert titles == [saying("own_unread.task", title="Odd"), "Plain"]


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (date(2027, 6, 1), "own_time.ends_first"),
        (date(2028, 7, 1), "own_time.range_too_long"),
        (date.max, "own_time.bad_year"),
    ],
)
def test_a_range_has_limits(end, reason):
    with refused(reason):
        asked_range(DAY, end, BERLIN)


async def test_busy_times_are_joined_and_cut_to_the_range(alice, bob):
    await bob.add(MEETING)
    await bob.add("DTSTART:20270602T080000Z|DTEND:20270602T090000Z")
    await bob.add("DTSTART:20270602T200000Z|DTEND:20270603T090000Z")
    await bob.add("DTSTART:20270602T120000Z|DTEND:20270602T130000Z|TRANSP:TRANSPARENT")
    await alice.add("DTSTART:20270602T140000|DTEND:20270602T150000")
    bobs = ["09-11", "22-00"]
    assert await busy(alice, bob.id.upper(), bob.email, alice.id) == [bobs, bobs, ["14-15"]]


async def test_someone_whose_times_cannot_be_had_is_never_free(cloud, alice, bob):
    without_email = await cloud.person("Carol", email="")
    await cloud.person("Dave", email=bob.email)
    for name in (without_email.id, bob.id, "outsider@example.org"):
        with refused("own_calendar.busy_unknown"):
            await busy(alice, alice.id, name)
    for name in ("nobody-at-all", "..", "../calendars"):
        with refused("own_calendar.no_person"):
            await busy(alice, name)
    assert await busy(without_email, alice.id, without_email.id) == [[], []]


async def test_a_name_counts_only_if_it_is_one_persons(cloud, alice):
    surname = alice.id.partition("-")[2]
    ann = await cloud.person(f"Ann {surname}")
    await cloud.person(f"Joann {surname}")
    await ann.add(MEETING)
    assert await busy(alice, f"ann {surname}") == [["09-10"]]
    with refused("own_calendar.which_person"):
        await busy(alice, surname)


# Adding an event


async def test_an_event_is_stored_as_it_is_shown(alice, bob):
    title, notes = "Plan; A, B & <C> \\n", "one\r\nATTENDEE:mailto:x@example.org\x0b"
    shown = await alice.do(event(target=title, description=notes, attendees=[bob.id, bob.email, alice.id]))
    assert "Wednesday 2 June 2027, 09:00 to 10:00 (Europe/Berlin)" in shown
    assert shown.endswith(saying("own_detail.invites", people=[f"Bob Brown ({bob.email})"]))
    [stored] = await alice.events()
    assert (stored.title, stored.description) == (title, "one\nATTENDEE:mailto:x@example.org")
    assert (stored.start, stored.attendees) == (
        datetime(2027, 6, 2, 7, tzinfo=UTC),
        ["Alice Adams", "Bob Brown"],
    )


@pytest.mark.parametrize(
    ("start", "end", "hours", "shown"),
    [
        ("2027-03-27", "2027-03-28", 47, "Saturday 27 March 2027 to Sunday 28 March 2027, all day"),
        ("2027-03-28T01:00", "2027-03-28T04:00", 2, "Sunday 28 March 2027, 01:00 to 04:00 (Europe/Berlin)"),
        ("2027-06-02T00:00+09:00", "2027-06-02T00:00+09:00", 0, "Tuesday 1 June 2027, 17:00 to 17:00"),
        ("2027-10-31T02:30+02:00", "2027-10-31T02:30+01:00", 1, "02:30 (Europe/Berlin, UTC+01:00)"),
    ],
)
async def test_an_event_has_its_true_length(alice, start, end, hours, shown):
    assert shown in await alice.do(event(start, end))
    [found], _ = await alice.calendars.find_events(asked_range(date(2027, 1, 1), date(2027, 12, 31), BERLIN))
    assert found.occurrence.span.end - found.occurrence.span.start == timedelta(hours=hours)
    assert shown in english(span_text(found.event.start, found.event.end))


async def test_an_event_that_could_not_work_is_not_proposed(cloud, alice):
    without_email = await cloud.person("Carol", email="")
    for reason, action in {
        "own_time.skipped": event("2027-03-28T02:30", "2027-03-28T04:00"),
        "own_time.twice": event("2027-10-31T02:30", "2027-10-31T04:00"),
        "own_time.mixed": event(end=DAY),
        "own_time.ends_first": event(end="2027-06-02T08:00"),
        "own_write.no_title": event(target=" "),
        "own_calendar.no_such_calendar": event(calendar="Work"),
        "own_calendar.email_missing": event(attendees=[without_email.id]),
        "own_calendar.no_person": event(attendees=["x@example.org\r\nSUMMARY:x"]),
        "own_calendar.too_many_people": event(attendees=["x"] * 21),
    }.items():
        with refused(reason):
            await alice.prepare(action)
    with refused("own_calendar.own_email_missing"):
        await without_email.prepare(event(attendees=[alice.id]))


async def test_an_event_goes_to_the_default_calendar_or_the_named_one(alice):
    await alice.make_calendar("Work")
    await alice.do(event(target="A"))
    await alice.do(event(target="B", calendar="work"))
    assert [each.calendar for each in await alice.events()] == ["Personal", "Work"]


# Moving and cancelling


async def test_a_move_keeps_the_rest_and_shows_the_servers_event(alice, bob):
    alarm = "BEGIN:VALARM|ACTION:DISPLAY|TRIGGER:-PT5M|END:VALARM"
    path = await alice.add(f"{MEETING}|X-OWN:kept|{invitation(alice, bob)}|{alarm}")
    [old] = await alice.events()
    shown = await alice.do(MoveEvent(target=old.id, start=date(2027, 12, 3)))
    assert shown.startswith(saying("own_heading.move_event", title="Review"))
    assert shown.endswith(saying("own_detail.tells", people=[bob.email]))
    stored = (await alice.send("GET", path)).body.decode().replace("\r\n ", "")
    for part in (f"DTEND;{AT}:20271203T100000", "X-OWN:kept", "TRIGGER:-PT5M", "SEQUENCE:1", "NEEDS-ACTION"):
        assert part in stored
    with refused("own_calendar.no_event"):
        await alice.prepare(CancelEvent(target=old.id))


@pytest.mark.parametrize(
    "start",
    [
        f";{AT}:20270307T090000",
        ":20270307T080000Z",
        ":20270307T090000",
        ";TZID=Tokyo Standard Time:20270307T170000",
    ],
)
async def test_one_occurrence_is_moved_or_cancelled(alice, start):
    path = await alice.add(f"SUMMARY:Weekly|DTSTART{start}|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3")
    for time in ("2027-03-15T11:00", "2027-03-16T12:00"):
        shown = await alice.do(MoveEvent(target=(await alice.events())[1].id, start=time))
        assert saying("own_detail.one_occurrence") in shown
    assert await alice.starts() == ["03-07 09:00", "03-16 12:00", "03-21 09:00"]
    assert f"RECURRENCE-ID{start}".replace("0307", "0314").encode() in (
        await alice.send("GET", path)
    ).body.replace(b'"', b"")
    for left in (["03-16 12:00", "03-21 09:00"], ["03-21 09:00"], []):
        await alice.do(CancelEvent(target=(await alice.events())[0].id))
        assert await alice.starts() == left


async def test_an_all_day_occurrence_keeps_its_days(alice):
    await alice.add("DTSTART;VALUE=DATE:20270601|DTEND;VALUE=DATE:20270603|RRULE:FREQ=MONTHLY;COUNT=3")
    first, second, _ = await alice.events()
    with refused("own_time.needs_end"):
        await alice.prepare(MoveEvent(target=first.id, start="2027-06-10T09:00"))
    await alice.do(MoveEvent(target=first.id, start="2027-06-10"))
    await alice.do(CancelEvent(target=second.id))
    assert [(each.start.day, each.end.day) for each in await alice.events()] == [(10, 11), (1, 2)]


async def test_a_whole_series_is_cancelled_only_when_that_is_asked_and_shown(cloud, alice):
    await alice.add(SERIES)
    cloud.network.faults["DELETE"] = True, None
    shown = await alice.do(CancelEvent(target=(await alice.events())[1].id, series=True))
    assert saying("own_detail.all_occurrences") in shown
    assert await alice.events() == []


async def test_an_event_that_changed_after_the_proposal_is_left_alone(alice):
    path = await alice.add(MEETING)
    [old] = await alice.events()
    proposed = [
        await alice.prepare(each)
        for each in (CancelEvent(target=old.id), MoveEvent(target=old.id, start=DAY))
    ]
    await alice.send("PUT", path, (await alice.send("GET", path)).body.replace(b"Review", b"Renamed"))
    for write in proposed:
        for step in (write_steps.check, write_steps.run):
            with refused("own_write.changed"):
                await step(write, alice.account)
    assert [each.title for each in await alice.events()] == ["Renamed"]


async def test_an_attendee_can_decline_but_not_move(alice):
    await alice.add(f"{MEETING}|ORGANIZER:mailto:x@example.org|ATTENDEE:mailto:{alice.email}")
    [invited] = await alice.events()
    with refused("own_calendar.not_organiser"):
        await alice.prepare(MoveEvent(target=invited.id, start=DAY))
    shown = await alice.do(CancelEvent(target=invited.id))
    assert shown.startswith(saying("own_heading.decline_event", title="Review"))
    assert shown.endswith(saying("own_detail.tells", people=["x@example.org"]))


async def test_an_imported_booking_is_the_askers_to_change_and_nobody_is_told(alice):
    path = await alice.add(
        "DTSTART:20270602T090000|ORGANIZER:mailto:x@example.org|ATTENDEE:mailto:y@example.org"
    )
    assert "example.org" not in await alice.do(
        MoveEvent(target=(await alice.events())[0].id, start="2027-06-03")
    )
    assert b"DTSTART:20270603T090000\r\n" in (await alice.send("GET", path)).body


async def test_an_id_leads_only_to_the_askers_own_event(alice, bob):
    await bob.add(MEETING)
    for id in ((await bob.events())[0].id, "Review", "00010101-abcdef"):
        with refused("own_calendar.no_event"):
            await alice.prepare(CancelEvent(target=id))


# Tasks


async def test_the_first_tasks_make_one_list(alice):
    with refused("own_calendar.no_lists"):
        await alice.prepare(CreateTask(target="A", task_list="Home"))
    waiting = await alice.prepare(CreateTask(target="Someday"))
    assert saying("own_detail.new_list", name="Tasks") in await alice.do(CreateTask(target="Bank", due=DAY))
    await write_steps.run(waiting, alice.account)
    assert saying("own_detail.task_list", name="Tasks") in await alice.do(
        CreateTask(target="Call", due="2027-06-01T09:00")
    )
    assert [(each.title, each.due) for each in await tasks(alice)] == [
        ("Call", datetime(2027, 6, 1, 7, tzinfo=UTC)),
        ("Bank", DAY),
        ("Someday", None),
    ]
    with refused("own_calendar.no_such_list"):
        await alice.prepare(CreateTask(target="A", task_list="Personal"))


async def test_a_task_is_completed_once(alice):
    await alice.make_calendar("Home", "VTODO")
    for task in (
        "SUMMARY:A",
        "SUMMARY:B|DTSTART:20270601T000000Z|RRULE:FREQ=DAILY",
        "SUMMARY:C|STATUS:CANCELLED",
    ):
        await alice.add(task, calendar="home", kind="VTODO")
    plain, repeating = await tasks(alice)
    await alice.do(CompleteTask(target=plain.id))
    assert await tasks(alice) == [repeating]
    for task, reason in ((plain, "own_calendar.no_task"), (repeating, "own_calendar.task_repeats")):
        with refused(reason):
            await alice.prepare(CompleteTask(target=task.id))


# Between people


@needs_a_real_server
async def test_attendees_follow_the_organisers_changes(alice, bob):
    await alice.do(event(attendees=[bob.id]))
    await alice.do(MoveEvent(target=(await alice.events())[0].id, start="2027-06-03T11:00"))
    assert await bob.starts() == ["06-03 11:00"]
    await alice.do(CancelEvent(target=(await alice.events())[0].id))
    assert await bob.starts() == []
    await alice.add(f"{SERIES}|{invitation(alice, bob)}")
    first, second, _ = await alice.events()
    await alice.do(CancelEvent(target=first.id))
    await alice.do(MoveEvent(target=second.id, start="2027-03-29"))
    assert await bob.starts() == ["03-29 09:00", "04-04 09:00"]
    await bob.do(CancelEvent(target=(await bob.events())[1].id))
    assert (await bob.starts(), await alice.starts()) == (["03-29 09:00"], ["03-29 09:00", "04-04 09:00"])
    [*_, last], _ = await alice.calendars.find_events(asked_range(date(2027, 4, 4), date(2027, 4, 4), BERLIN))
    assert b"PARTSTAT=DECLINED" in last.occurrence.component.to_ical().replace(b"\r\n ", b"")


@needs_a_real_server
async def test_a_shared_calendar_is_read_but_makes_nobody_else_busy(alice, bob):
    for name, writable in (("Team", True), ("Board", False)):
        await share(alice, await alice.make_calendar(name), bob, writable=writable)
    await alice.add(MEETING, calendar="board")
    await alice.add("SUMMARY:Doctor|DTSTART:20270602T120000Z|CLASS:CONFIDENTIAL", calendar="team")
    read_only, confidential = await bob.events()
    assert await busy(bob, bob.id) == await busy(alice, bob.id) == [[]]
    for found, reason in ((read_only, "own_calendar.read_only"), (confidential, "own_calendar.confidential")):
        with refused(reason):
            await bob.prepare(MoveEvent(target=found.id, start=DAY))
    for person, name in ((alice, "Team"), (bob, confidential.calendar)):
        assert saying("own_detail.shared_calendar") in await person.do(event(calendar=name))
    await alice.add(f"{SERIES}|{invitation(alice, bob)}", calendar="team")
    assert [each.calendar for each in await bob.events() if each.repeats] == ["Personal"] * 3


@needs_a_real_server
async def test_the_trash_is_left_out_and_birthdays_are_not(alice):
    await alice.send("DELETE", await alice.add(MEETING))
    trashed = await alice.make_calendar("Old")
    await alice.add(MEETING, calendar="old")
    write = await alice.prepare(event(calendar="Old"))
    await alice.send("DELETE", trashed)
    with refused("own_write.calendar_gone"):
        await write_steps.check(write, alice.account)
    await alice.send("DELETE", await alice.make_calendar("Tasks-1", "VTODO"))
    await alice.do(CreateTask(target="A"))
    card = "BEGIN:VCARD\r\nVERSION:3.0\r\nUID:1\r\nFN:Carol\r\nBDAY:19800602\r\nEND:VCARD\r\n"
    await alice.send("PUT", f"/remote.php/dav/addressbooks/users/{alice.id}/contacts/1.vcf", card.encode())
    [birthday] = await alice.events()
    assert (birthday.start, birthday.busy) == (DAY, False)
    with refused("own_calendar.read_only"):
        await alice.prepare(CancelEvent(target=birthday.id))


async def test_a_user_id_with_signs_in_it_works_everywhere(cloud, bob):
    asker = await cloud.person("o'neil@home", email="")
    await bob.add(MEETING)
    assert await busy(asker, bob.id) == [["09-10"]]
    await asker.do(event())
    await asker.do(SaveFile(target="zebra.md", content="a"))
    assert [each.path for each in await asker.files.search("zebra", by_content=False)] == ["zebra.md"]
