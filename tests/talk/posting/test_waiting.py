"""What a person sees of a request that has others before it."""

import pytest

pytestmark = pytest.mark.simulator


@pytest.fixture
def second_request(harness, gate):
    def ask():
        harness.start(lambda request: gate.pass_through() or "Fine.", concurrency=1)
        harness.bob.post(harness.room, "first")
        gate.wait()
        asked = harness.bob.post(harness.room, "second")
        harness.wait_until_read(asked)
        harness.advance_until(lambda store: store.posts.of_task(2))
        harness.wait_until_posted(2)
        return asked

    return ask


def test_in_chat_style_the_hourglass_goes_when_it_is_stopped(harness, second_request):
    harness.use_chat_style()
    asked = second_request()
    assert harness.bob.reactions(harness.room, asked.id) == {"⏳": {harness.bot.id}}
    harness.bob.post(harness.room, "stop")
    harness.wait_for_store(lambda store: store.tasks.get(2).ended_at and not store.posts.rooms_waiting())
    assert harness.bob.reactions(harness.room, asked.id) == {}


def test_in_snag_style_it_is_told_once(harness, gate, second_request):
    asked = second_request()
    gate.open()
    harness.answer_to(asked)
    assert harness.bot_texts().count("Working on it: waiting its turn") == 1
