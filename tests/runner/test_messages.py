"""A `Message` crosses a worker's pipe as data, and one that cannot be shown fails only its own task."""

from functools import reduce

import pytest

from talkbridge import Agent, Ask, Failed, File, Notice, Reply, Step, Unknown
from talkbridge.language import Message
from tests.support.saying import saying

pytestmark = pytest.mark.anyio

SLOW = Message("job.timed_out", who=Message("code.agent"), seconds=2)
UNSHOWABLE = [
    Message("no.such_reason"),
    Message("job.stopped"),
    Message("job.timed_out", who="it", seconds="two"),
    Message("job.task_ended", unused=["x" * 10_000] * 30),
    reduce(lambda inner, _: Message("job.stopped", who=inner), range(20), "it"),
]


def raising(error):
    def handler(request):
        raise error

    return handler


async def test_outputs_keep_their_messages(worker):
    outputs = [Step(SLOW), Notice(SLOW), Ask(SLOW, choices=[]), Reply(SLOW)]
    async with worker.serving(lambda request: [*outputs, SLOW, File("a", b"", caption=SLOW)]):
        *given, shared, _ = (await worker.ask()).as_given
    assert (given, shared.caption) == ([*outputs, Reply(SLOW)], SLOW)


@pytest.mark.parametrize("kind", [Failed, Unknown])
async def test_a_failure_keeps_its_message_and_is_english_to_an_author(worker, kind):
    assert str(kind(SLOW)) == saying("job.timed_out", who=saying("code.agent"), seconds=2)
    assert (kind("mine").text, kind().text) == ("mine", "")
    async with worker.serving(raising(kind(SLOW))):
        assert (await worker.ask()).as_given[-1].text == SLOW


async def test_a_messages_arguments_are_made_fit_to_store(worker):
    async with worker.serving(raising(Failed(Message("job.stopped", who="\0\ud800" + "x" * 300_000)))):
        who = (await worker.ask()).as_given[-1].text.arguments["who"]
    assert (who[:3], len(who)) == ("\ufffd\ufffdx", 20_000)


@pytest.mark.parametrize("message", UNSHOWABLE)
async def test_a_message_that_cannot_be_shown_fails_only_its_task(worker, message):
    def handler(request):
        if request.text == "raise":
            raise Failed(message)
        return {"return": message, "yield": iter([Step(message)])}.get(request.text, "fine")

    async with worker.serving(Agent(handler, description=message)) as workers:
        for how in ("raise", "return", "yield"):
            call = await worker.ask(how)
            assert (call.ending, call.outputs) == (("failed", saying("output.bad_message")), [])
        assert (await worker.ask()).reply == "fine"
        assert (workers.restarts, workers.traits["ops"].description) == ({"ops": 0}, "")
