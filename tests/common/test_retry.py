import anyio
import pytest

from talkbridge.common.clock import Clock
from talkbridge.common.retry import Backoff, retry
from talkbridge.talk.client.connection import TalkError


class RecordingClock(Clock):
    def __init__(self):
        self.waits = []

    async def sleep(self, seconds):
        self.waits.append(seconds)


def run_until_done(errors, **options):
    clock = RecordingClock()

    async def attempt():
        if errors:
            raise errors.pop(0)
        return "done"

    assert anyio.run(lambda: retry(attempt, clock, on=TalkError, **options)) == "done"
    return clock.waits


def test_the_wait_doubles_up_to_the_longest():
    waits = run_until_done([TalkError("down")] * 5, longest=3)
    assert waits == pytest.approx([0.5, 1, 2, 3, 3], rel=0.25)


def test_the_servers_retry_after_beats_the_longest_wait():
    assert run_until_done([TalkError("busy", retry_after=90)]) == [90]


def test_another_exception_is_not_retried():
    with pytest.raises(KeyError):
        run_until_done([KeyError()])


def test_the_hook_hears_of_each_failure_and_may_give_up():
    def give_up_at_two(error, failures):
        if failures == 2:
            raise error

    with pytest.raises(TalkError, match="second"):
        run_until_done([TalkError("first"), TalkError("second")], on_failure=give_up_at_two)


def test_a_reset_starts_from_the_shortest_wait():
    waits = Backoff()
    for _ in range(5):
        waits.after()
    waits.reset()
    assert waits.after() == pytest.approx(0.5, rel=0.25)
