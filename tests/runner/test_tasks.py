"""What a handler is given and what it gives, through a worker on a thread."""

import asyncio
import math
import sys
import threading
from datetime import UTC, datetime

import anyio
import pytest

from talkbridge import (
    Agent,
    Ask,
    Asked,
    Card,
    Confirmation,
    Failed,
    File,
    Notice,
    Plan,
    Reply,
    Silence,
    Step,
    Todo,
    ToolUse,
    Turn,
    Usage,
)
from talkbridge.boundary import LARGEST_FILE, Attached, Shared
from talkbridge.common.clock import HOUR
from talkbridge.common.logs import configure_logs
from talkbridge.sdk.request import RoomMessage
from tests.support.saying import saying
from tests.support.workers import eventually

pytestmark = pytest.mark.anyio

OUTPUTS = [
    Reply("secret", sensitivity="private", detail_url="https://example.com"),
    Notice("failed", ok=False),
    Card("card"),
    Confirmation("ok"),
    Step("step"),
    Plan([Todo("a", "completed")]),
    Ask("Which?", choices=["a", "b"], state={"is": "Reply", "limit": math.inf}),
    Silence(),
    Usage(model="m", input_tokens=1),
    ToolUse("git_log", "no such branch"),
]


def returns(request):
    return OUTPUTS


def yields(request):
    yield from OUTPUTS[:-1]
    yield None
    return OUTPUTS[-1]


async def awaits(request):
    return tuple(OUTPUTS)


async def streams(request):
    for output in OUTPUTS:
        yield output


@pytest.mark.parametrize("handler", [returns, yields, awaits, streams, lambda request: streams(request)])
async def test_every_output_crosses_unchanged_from_every_kind_of_handler(worker, handler):
    async with worker.serving(handler):
        call = await worker.ask()
    assert (call.attempt.ending, call.outputs) == ("returned", OUTPUTS)


async def test_a_request_crosses_unchanged(worker):
    requests = []
    fields = {
        "room": "ops",
        "style": "chat",
        "context": {"payload": {"a": [1, None, "\ud800"]}},
        "quote": "earlier",
        "asked": Asked("Which?", [1], "a"),
    }
    async with worker.serving(requests.append):
        await worker.ask("two\nlines\u2028", history=[("user", "hi")], **fields)
    [request] = requests
    assert (request.text, request.agent, request.user_name) == ("two\nlines\u2028", "ops", "Alice")
    assert {name: getattr(request, name) for name in fields} == fields
    assert request.history == [Turn("user", "hi")]


async def test_files_and_the_room_are_read_through_the_core(worker):
    at = datetime(2030, 1, 2, 3, 4, 5, 6, tzinfo=UTC)

    def read(request):
        assert [(each.text, each.at) for each in request.conversation(1)] == [("hello", at)]
        yield File("copy", request.attachments[0].read())
        request.attachments[1].read()

    async with worker.serving(read):
        call = worker.ask(attachments=[Attached("a", "text/plain", 1, False)] * 2)
        call.said = [RoomMessage(id=0, user="bob", name="Bob", text="hello", at=at.timestamp())] * 2
        await call
    assert call.outputs == [Shared("copy", bytes(range(256)), "")]
    assert call.ending == ("failed", "it is too large.")


async def test_a_file_that_cannot_be_sent_lets_the_rest_arrive(worker, tmp_path):
    for name, size in [("largest", LARGEST_FILE), ("larger", LARGEST_FILE + 1)]:
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    files = [File(name, tmp_path / name) for name in ("largest", "larger", "missing")]
    async with worker.serving(lambda request: [*files, "done"]):
        first, *rest = (await worker.ask()).outputs
    assert len(first.content) == LARGEST_FILE
    assert rest == [
        Notice(saying("output.file_too_large", name="larger", megabytes=25), ok=False),
        Notice(saying("output.file_unreadable", name="missing", error="No such file or directory"), ok=False),
        Reply("done"),
    ]


@pytest.mark.parametrize(
    ("output", "failure"),
    [
        (7, saying("output.unknown_kind", kind="int")),
        (Card(7), saying("job.raised", who=saying("code.agent"))),
        (Ask("?", state={1}), saying("output.question_state")),
        (File("a", "text"), saying("output.file_content", kind="str")),
        ("refuse this", "that is too much."),
    ],
)
@pytest.mark.parametrize("shape", [list, iter])
async def test_a_wrong_output_fails_its_task_and_not_the_worker(worker, output, failure, shape):
    async with worker.serving(lambda request: shape(["first", output, "last"])) as workers:
        call = await worker.ask()
        assert workers.restarts == {"ops": 0}
    assert (call.outputs, call.ending) == ([Reply("first")], ("failed", failure))


async def test_text_that_cannot_be_stored_is_mended_but_a_state_is_not(worker):
    async with worker.serving(lambda request: ["a\ud800", Ask("\0", choices=["\ud800"], state="\ud800")]):
        outputs = (await worker.ask()).outputs
    assert outputs == [Reply("a\ufffd"), Ask("\ufffd", choices=["\ufffd"], state="\ud800")]


async def test_an_error_of_the_core_reaches_its_caller(worker):
    async with worker.serving(lambda request: iter(["fill the disk"])):
        with pytest.raises(OSError, match="the disk is full"):
            await worker.ask()


async def test_a_traceback_starts_at_the_agent_and_has_no_locals(worker, capsys):
    def divide(request):
        password = "hunter" + str(2)
        return len(password) / 0

    configure_logs()
    async with worker.serving(divide):
        attempt = (await worker.ask()).attempt
    lines = attempt.detail.splitlines()
    assert lines[1].endswith("in divide")
    assert lines[-1] == "ZeroDivisionError: division by zero"
    log = capsys.readouterr().err
    assert "in divide" in log
    assert "hunter2" not in attempt.detail + log


async def exits():
    sys.exit(3)


async def exits_in_a_task(request):
    await asyncio.gather(exits())


async def is_cancelled(request):
    raise asyncio.CancelledError


@pytest.mark.parametrize("handler", [lambda request: sys.exit(), exits_in_a_task, is_cancelled])
async def test_an_exit_fails_only_its_task(worker, handler):
    async with worker.serving(handler) as workers:
        assert [(await worker.ask()).attempt.ending for _ in range(2)] == ["failed"] * 2
        assert workers.restarts == {"ops": 0}


async def test_a_failure_shows_its_words(worker):
    def fail(request):
        raise Failed(request.text)

    async with worker.serving(fail):
        assert (await worker.ask("no disk")).ending == ("failed", "no disk")
        assert (await worker.ask("")).ending == ("failed", saying("job.no_reason", who=saying("code.agent")))


async def test_a_resume_that_is_gone_says_so(worker):
    async with worker.serving(Agent(returns)):
        assert saying("job.cannot_resume") in (await worker.ask(outcomes=[])).attempt.text


@pytest.mark.parametrize("kind", ["async", "generator", "watchful"])
@pytest.mark.parametrize("why", ["timeout", "stop"])
async def test_code_that_ends_when_asked_keeps_its_worker(worker, clock, kind, why):
    began, ended = threading.Event(), threading.Event()

    async def sleeps(request):
        try:
            began.set()
            await anyio.sleep_forever()
        finally:
            ended.set()

    def generates(request):
        try:
            while True:
                began.set()
                yield Step("working")
        finally:
            ended.set()

    def watches(request):
        began.set()
        request.stopping.wait()
        ended.set()
        return "too late"

    async with worker.serving(
        {"async": sleeps, "generator": generates, "watchful": watches}[kind]
    ) as workers:
        call = worker.ask()
        await eventually(began.is_set)
        clock.advance(5 * HOUR) if why == "timeout" else call.stop.set()
        await call
        assert ended.is_set()
        assert workers.restarts == {"ops": 0}
    assert Reply("too late") not in call.outputs
    timed_out = ("cut short", saying("job.timed_out", who=saying("code.agent"), seconds=600))
    stopped = saying("job.stopped", who=saying("code.agent"))
    assert call.ending == (timed_out if why == "timeout" else ("stopped", stopped))


async def test_a_task_that_is_stopped_beforehand_never_starts(worker):
    requests = []
    async with worker.serving(requests.append):
        call = worker.ask()
        call.stop.set()
        assert (await call).attempt.ending == "stopped"
    assert requests == []


async def test_a_blocked_loop_on_a_thread_is_replaced(worker, clock):
    began, release = threading.Event(), threading.Event()

    async def block(request):
        if request.text == "block":
            began.set()
            release.wait()
        return "free"

    async with worker.serving(block):
        call = worker.ask("block", timeout=5)
        await eventually(began.is_set)
        assert (await worker.advance_until_done(call)).attempt.ending == "cut short"
        assert (await worker.ask()).reply == "free"
        release.set()
