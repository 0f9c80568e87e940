"""A person's files and calendar, from the request in a room to what is on the server."""

from datetime import date

import httpx
import pytest

from talkbridge import Agent, Proposal
from talkbridge.nextcloud import CreateEvent, SaveFile
from tests.support.connecting import connect, link_in, told
from tests.support.saying import failure, saying

pytestmark = pytest.mark.chat_style

DAY = date(2040, 6, 1)


def assistant(request):
    cloud, (job, _, rest) = request.nextcloud, request.text.partition(" ")
    if job == "shout":
        yield Proposal(SaveFile(target=rest, content=cloud.text(rest).upper()))
    elif job == "show":
        yield cloud.text(rest)
    elif job == "save":
        yield Proposal(SaveFile(target=rest, content="from memory"))
    elif job == "link":
        yield cloud.list("")[0].link
    elif job == "book":
        yield Proposal(CreateEvent(target=rest, start=DAY, end=DAY))
        yield "That day is free."
    elif job == "meet":
        start = max(period.end for period in cloud.busy([rest], DAY, DAY)[rest])
        yield Proposal(
            CreateEvent(target="Review", start=start, end=start.replace(hour=13), attendees=[rest])
        )
    else:
        yield ", ".join(f"{each.title} at {each.start.hour}" for each in cloud.events(DAY, DAY))


@pytest.fixture
def harness(harness):
    harness.match_rooms("direct")
    harness.agent_config |= {"as_asker": ["files", "calendar"], "users": ["everyone"]}
    harness.start(Agent(assistant, description="I help."))
    return harness


def dav(harness, person, method, path, content=None):
    url = f"{harness.nextcloud.url}/remote.php/dav/{path.format(person.id)}"
    headers = {"Authorization": f"Bearer {person.app_password}"}
    return httpx.request(method, url, content=content, headers=headers, trust_env=False).raise_for_status()


@pytest.mark.slow
def test_a_file_is_replaced_only_as_it_was_shown(harness):
    bob, path = harness.bob, "files/{}/a.md"
    chat = connect(harness, bob)
    dav(harness, bob, "PUT", path, b"first")
    bob.post(chat, "shout a.md")
    told(harness, bob, chat, "FIRST")
    dav(harness, bob, "PUT", path, b"the second")
    bob.post(chat, "go 1")
    told(harness, bob, chat, saying("own_write.changed", name="a.md"))
    bob.post(chat, "shout a.md")
    told(harness, bob, chat, "THE SECOND")
    bob.post(chat, "go 2")
    told(harness, bob, chat, saying("own_done.saved", path="a.md"))
    assert dav(harness, bob, "GET", path).content == b"THE SECOND"


def test_a_meeting_that_is_asked_for_in_a_group_stays_out_of_it(harness):
    bob, moe = harness.bob, harness.moe
    for person in (bob, moe):
        harness.nextcloud.set_email(person, f"{person.id}@example.org")
    lines = "BEGIN:VEVENT|UID:1|DTSTAMP:20270101T000000Z|DTSTART:20400601T090000Z|DURATION:PT3H|END:VEVENT"
    text = f"BEGIN:VCALENDAR|VERSION:2.0|PRODID:test|{lines}|END:VCALENDAR|".replace("|", "\r\n")
    dav(harness, moe, "PUT", "calendars/{}/personal/1.ics", text)
    chat = connect(harness, bob)
    bob.post(harness.room, f'@"{harness.bot.id}" meet {moe.id}')
    told(harness, bob, chat, "Friday 1 June 2040, 12:00 to 13:00 (UTC)")
    bob.post(chat, "go 1")
    told(harness, bob, chat, saying("own_done.event_added", title="Review"))
    bob.post(harness.room, f'@"{harness.bot.id}" agenda')
    told(harness, bob, chat, "Review at 12")
    harness.wait_until_idle()
    assert not [text for text in harness.bot_texts() if "Review" in text]


@pytest.mark.slow
def test_a_change_since_an_earlier_request_read_the_file_is_not_overwritten_unannounced(harness):
    bob, path = harness.bob, "files/{}/a.md"
    chat = connect(harness, bob)
    dav(harness, bob, "PUT", path, b"first")
    assert harness.ask(bob, "show a.md", chat).text == "first"
    dav(harness, bob, "PUT", path, b"a colleague's")
    assert harness.ask(bob, "save a.md", chat).text == failure(saying("own_write.changed", name="a.md"))
    for number in (1, 2):  # he has been told, and his own write is no change that he has not seen
        assert "from memory" in harness.ask(bob, "save a.md", chat).text
        harness.ask(bob, "show a.md", chat)
        go = bob.post(chat, f"go {number}")
        told(harness, bob, chat, saying("own_done.saved", path="a.md"), after=go.id)


def test_the_same_event_asked_for_twice_is_one_proposal(harness):
    chat = connect(harness, harness.bob)
    for _ in range(2):
        harness.ask(harness.bob, "book Trip", chat)
    harness.wait_until_idle()
    with harness.store() as store:
        assert [each.number for each in store.proposals.in_state("pending")] == [1]


def test_stop_in_the_group_reaches_a_request_whose_answer_was_forwarded(harness):
    bob = harness.bob
    chat = connect(harness, bob)
    harness.ask(bob, "book Trip")
    told(harness, bob, chat, "That day is free.")
    bob.post(harness.room, f'@"{harness.bot.id}" stop')
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "withdrawn")


@pytest.mark.simulator
@pytest.mark.parametrize("source", ["Nextcloud", "the config"])
def test_people_get_the_public_address_and_no_token_goes_there(harness, source):
    bob, public = harness.bob, "https://cloud.invalid/nc"
    if source == "Nextcloud":
        harness.simulator.overwrite_host(public)
    else:
        harness.config["nextcloud"]["public_url"] = public
        assert harness.reload()
    chat = connect(harness, bob)
    assert link_in(told(harness, bob, chat, saying("connect.link"))).startswith(public)
    dav(harness, bob, "PUT", "files/{}/a.md", b"first")
    harness.restart()
    link = harness.ask(bob, "link", chat).text
    assert link.startswith(f"{public}/index.php/f/")
    harness.ask(bob, f"show {link}")
    answer = told(harness, bob, chat, "first")
    assert f"({public}/index.php/call/" in answer.text
