"""`daily_tokens`."""

import threading
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge import Usage
from talkbridge.agents import openai
from talkbridge.common.clock import DAY
from talkbridge.language.dates import moment
from tests.support.doubles.endpoint import Endpoint, calls, says
from tests.support.saying import saying

NOON = datetime(2027, 3, 5, 12).astimezone().astimezone(ZoneInfo("Asia/Tokyo"))
RESET = moment(datetime(2027, 3, 6).astimezone().astimezone(NOON.tzinfo))


def spend(request):
    for tokens in request.text.split():
        yield Usage(model="small", input_tokens=int(tokens) - 1, output_tokens=1)
    yield "Answered."


def test_each_person_has_their_own_until_midnight_and_is_told_when_that_is(dialogue):
    chat = dialogue(spend, daily_tokens=100, now=NOON)
    assert [chat.say(text).reply for text in ("60", "60")] == ["Answered."] * 2
    assert chat.say("1").expect(saying("daily_tokens.person", limit=100, reset=RESET)).usage == []
    assert chat.say("1", user="bob").reply == "Answered."
    assert not chat.schedule("100").failed
    assert chat.schedule("1", name="another").failed
    chat.restart()
    assert chat.say("1").failed
    chat.advance(DAY / 2)
    assert chat.say("1").reply == "Answered."


@pytest.mark.no_nextcloud
def test_requests_that_run_at_once_share_the_limit(harness):
    together, spent = threading.Barrier(3, timeout=30), []

    def loop(request):
        together.wait()
        for _ in range(1000):
            spent.append(10)
            yield Usage(model="small", input_tokens=10)

    harness.start_with_phone(loop, daily_tokens=100)
    asking = [threading.Thread(target=harness.phone("bob").ask, args=["ops", "go on"]) for _ in range(3)]
    for thread in asking:
        thread.start()
    for thread in asking:
        thread.join()
    assert 100 <= sum(spent) <= 100 + 3 * 20


def test_a_model_that_loops_is_ended_and_its_commands_still_work(dialogue):
    commands = {"disk": {"run": ["echo", "half full"], "approval": "free"}, "fix": {"run": ["echo", "fixed"]}}
    with Endpoint() as endpoint:
        chat = dialogue(openai, options=endpoint.options | {"commands": commands}, daily_tokens=40, now=NOON)
        endpoint.script = [calls("fix")]
        chat.say("fix it")
        endpoint.usual = lambda body: calls("disk")
        chat.say("go round").expect(saying("daily_tokens.person", limit=40, reset=RESET))
        assert len(endpoint.bodies) <= 4  # of 15 tokens each, and the last may have been cut off
        assert chat.say("hello").failed
        assert chat.say("/disk").reply == "half full"
        endpoint.script = [says("It is fixed.")]
        assert "It is fixed." in str(chat.approve())
