"""Many people ask at once of a model's server that serves only so many at a time."""

import threading

import pytest

from talkbridge.agents import openai
from talkbridge.agents.pydantic_ai import server_queue
from tests.support.doubles.endpoint import refuses, says
from tests.support.saying import saying

pytestmark = pytest.mark.simulator


class HeldRequests:
    """The requests that a server has taken, each held until the test lets it be answered."""

    def __init__(self, most=100):
        self._most = most
        self._changed = threading.Condition()
        self._held = []

    def __call__(self, body):
        with self._changed:
            if len(self._held) >= self._most:
                return refuses(503, "Server is busy; please try again later.")
            self._held.append(released := threading.Event())
            self._changed.notify_all()
        released.wait(60)
        return says("Fine.")

    def wait_for(self, count):
        with self._changed:
            assert self._changed.wait_for(lambda: len(self._held) >= count, 30)

    def answer(self, index=0):
        with self._changed:
            self._held.pop(index).set()


@pytest.fixture
def ask_at_once(harness, endpoint, monkeypatch):
    monkeypatch.setattr(server_queue, "SHORTEST_WAIT", 0)  # a worker's clock cannot be moved
    harness.use_chat_style()
    harness.start(openai, options=endpoint.options, users="everyone")

    def ask(count):
        people = [harness.add_person(f"user{number}", harness.room) for number in range(count)]
        return [person.post(harness.room, f"@{harness.bot.id} hello") for person in people]

    return ask


def signs(harness, messages):
    rows = {row.id: row for row in harness.moe.history(harness.room)}
    return ["".join(rows[message.id].reactions) for message in messages]


def answers(harness, messages):
    texts = {row.parent_id: row.text for row in harness.moe.history(harness.room) if row.type == "comment"}
    return [texts.get(message.id) for message in messages]


def ended(store):
    return store.database.value("SELECT count(ended_at) FROM tasks")


def marked(store):
    return store.database.value("SELECT count(DISTINCT task) FROM posts")


@pytest.mark.slow
@pytest.mark.parametrize(("people", "taken"), [(30, 8), (9, 1)], ids=["it queues", "it refuses as busy"])
def test_all_are_answered_by_a_model_that_takes_90_seconds_for_each(
    harness, endpoint, ask_at_once, people, taken
):
    endpoint.usual = server = HeldRequests(taken)
    asked = ask_at_once(people)
    harness.wait_until_read(asked[-1])
    server.wait_for(taken)
    harness.advance_until(lambda store: marked(store) == people)
    harness.wait_for_store(lambda store: not store.posts.rooms_waiting())
    assert signs(harness, asked) == ["👀"] * 8 + ["⏳"] * (people - 8)
    for answered in range(people):
        server.wait_for(min(taken, people - answered))
        harness.clock.advance(90)
        server.answer()
        harness.wait_for_store(lambda store, count=answered: ended(store) > count)
    harness.wait_until_idle()
    assert answers(harness, asked) == ["Fine."] * people
    assert signs(harness, asked) == [""] * people


@pytest.mark.slow
def test_a_request_that_hangs_while_others_are_answered_still_times_out(harness, endpoint, ask_at_once):
    endpoint.usual = server = HeldRequests()
    [hung] = ask_at_once(1)
    server.wait_for(1)
    for answered in range(9):
        harness.bob.post(harness.room, f"@{harness.bot.id} hello")
        server.wait_for(2)
        harness.clock.advance(90)
        server.answer(1)
        harness.wait_for_store(lambda store, task=answered + 2: store.tasks.get(task).ended_at)
    assert saying("job.timed_out", who=saying("code.agent"), seconds=600) in harness.answer_to(hung).text
    server.answer()
