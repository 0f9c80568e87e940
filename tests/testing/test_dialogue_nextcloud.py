"""An author tests an agent that acts in the asker's own Nextcloud."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from talkbridge import Agent, Proposal
from talkbridge.nextcloud import CompleteTask, CreateEvent, MoveEvent, SaveFile
from tests.docs.pages import run_python
from tests.support.saying import contains, failure, saying

TOKYO = ZoneInfo("Asia/Tokyo")
TODAY = date(2027, 6, 2)


def at(hour):
    return datetime(2027, 6, 2, hour, tzinfo=TOKYO)


@pytest.fixture
def chat_with(dialogue):
    def start(handler, as_asker=("files", "calendar"), **settings):
        return dialogue(Agent(handler, description="I help."), as_asker=as_asker, now=at(7), **settings)

    return start


@pytest.mark.parametrize("style", ["chat", "snag"])
def test_each_person_has_their_own_files_and_decides_their_own_write(chat_with, style):
    def shout(request):
        [found] = request.nextcloud.search(request.text)
        assert request.nextcloud.list("Notes") == [found]
        yield Proposal(SaveFile(target=found.path, content=request.nextcloud.text(found.link).upper()))

    chat = chat_with(shout, style=style)
    alice, bob = chat.nextcloud("alice"), chat.nextcloud("bob")
    alice.files["Notes/plan.md"], bob.files["Notes/plan.md"] = b"alice's plan", b"bob's plan"
    chat.say("plan", user="bob").expect(proposal="BOB'S PLAN")
    chat.restart()
    assert contains(chat.approve().transcript[-1], saying("own_done.saved", path="Notes/plan.md"))
    assert (alice.files, bob.files) == ({"Notes/plan.md": b"alice's plan"}, {"Notes/plan.md": b"BOB'S PLAN"})


def test_an_async_agent_finds_an_hour_and_books_it(chat_with):
    async def book(request):
        busy = await request.nextcloud.abusy([request.user, "bob"], TODAY, TODAY)
        start = max(period.end for periods in busy.values() for period in periods)
        assert start.tzinfo is request.now.tzinfo
        yield Proposal(
            CreateEvent(target="Review", start=start, end=start + timedelta(hours=1), attendees=["bob"])
        )

    chat = chat_with(book)
    chat.nextcloud().add_event("Dentist", at(8), at(9))
    chat.nextcloud("bob").add_event(
        "Standup", at(9) - timedelta(7), at(10) - timedelta(7), rrule="FREQ=DAILY"
    )
    chat.say("book").expect(proposal="Wednesday 2 June 2027, 10:00 to 11:00 (Asia/Tokyo)")
    chat.approve()
    assert chat.nextcloud().events(TODAY, TODAY)[1:] == [("Review", at(10), at(11), ("bob@example.org",))]


def test_days_stay_days_and_ids_lead_back(chat_with):
    def postpone(request):
        [event], [task] = request.nextcloud.events(TODAY, TODAY), request.nextcloud.tasks()
        assert (event.start, event.end, task.due) == (TODAY, TODAY, at(0))
        yield Proposal(MoveEvent(target=event.id, start=event.start + timedelta(1)))
        yield Proposal(CompleteTask(target=task.id))

    chat = chat_with(postpone)
    alice = chat.nextcloud()
    alice.add_event("Trip", TODAY, TODAY)
    alice.add_task("Pack", at(0))
    chat.say("postpone")
    for number in chat.open:
        chat.approve(number)
    assert alice.events(TODAY, date(2027, 6, 9)) == [("Trip", date(2027, 6, 3), date(2027, 6, 3), ())]
    assert alice.tasks() == [("Pack", at(0), True)]


def test_an_agent_stays_within_its_scopes_and_needs_a_connection(chat_with):
    def read(request):
        return (
            request.nextcloud.read("a.txt").decode()
            if request.text == "file"
            else str(request.nextcloud.tasks())
        )

    chat = chat_with(read, as_asker=["files"])
    chat.nextcloud().files["a.txt"] = b"mine"
    answer = chat.say("file")
    assert (answer.reply, answer.private) == ("mine", True)
    assert chat.say("tasks").reply == failure(saying("connection_scope.calendar"))
    assert chat.say("file", user="bob").reply == failure(saying("connection_fault.no_nextcloud"))


def test_the_manuals_example(dialogue):
    run_python("docs/nextcloud.md")["test_tomorrows_agenda"](dialogue)
