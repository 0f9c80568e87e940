"""History, memory, resume, quotes and files."""

import pytest

from talkbridge import Action, Agent, Failed, Proposal, Reply, Result, Turn
from talkbridge.worker.memory import LARGEST_MEMORY
from tests.support.doubles.snag import Snag
from tests.support.ops import Gate
from tests.support.saying import failure, saying


class Recorder:
    def __init__(self):
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        if request.text == "fail":
            raise Failed("no")
        return Reply(f"re {request.text}", sensitivity="private" if request.text == "pin" else "personal")

    @property
    def history(self):
        return [turn.text for turn in self.requests[-1].history]


@pytest.fixture
def agent():
    return Recorder()


def test_history_survives_a_restart_and_stays_in_its_chat(harness, agent):
    other_room = harness.add_room("other")
    alice = harness.start_with_snag(agent)
    alice.ask("one")
    Snag(harness.bob, harness.room).ask("bob's")
    assert agent.history == []
    Snag(harness.alice, other_room).ask("elsewhere")
    assert agent.history == []
    harness.wait_until_caught_up()
    harness.bridge.kill()
    harness.start()
    alice.ask("two")
    assert agent.requests[-1].history == [Turn("user", "one"), Turn("agent", "re one")]


@pytest.mark.simulator
def test_each_thread_has_its_own_history(harness, agent):
    alice = harness.start_with_snag(agent)
    alice.ask("outside")

    def ask_in(thread, text):
        asked = harness.simulator.add_message(
            harness.room, harness.alice.id, text, isThread=True, threadId=thread
        )
        harness.wait_for_message(f"re {text}", after=asked)
        return agent.history

    assert ask_in(1001, "a") == []
    assert ask_in(1002, "b") == []
    assert ask_in(1001, "c") == ["a", "re a"]
    alice.ask("outside again")
    assert agent.history == ["outside", "re outside"]


def count(request):
    request.memory["count"] = request.memory.get("count", 0) + 1
    return str(request.memory["count"])


def test_memory_is_shared_by_users_kept_from_other_agents_and_durable(harness):
    harness.config["agents"]["other"] = {"handler": "given:given", "users": [harness.alice.id]}
    harness.agents["other"] = count
    other = Snag(harness.alice, harness.add_room("other", agent="other"))
    alice = harness.start_with_snag(count)
    assert [alice.ask("a"), Snag(harness.bob, harness.room).ask("b"), other.ask("c")] == ["1", "2", "1"]
    harness.bridge.kill()
    harness.start()
    assert alice.ask("d") == "3"


def test_tasks_that_overlap_keep_each_others_memory(dialogue):
    gate = Gate()

    def remember(request):
        request.memory[request.text] = True
        gate.pass_through() if request.text == "slow" else gate.open()
        return ",".join(sorted(request.memory))

    chat = dialogue(remember)
    chat.say("slow", wait=False)
    gate.wait()
    chat.say("quick")
    chat.restart()
    assert chat.say("z").reply == "quick,slow,z"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ({1, 2}, saying("memory.own_not_json")),
        ([{7: "a"}], saying("memory.own_not_json")),
        ("x" * LARGEST_MEMORY, saying("memory.own_too_large", limit=100_000)),
    ],
    ids=["a set", "a number as a key", "too large"],
)
def test_memory_that_cannot_be_stored_fails_and_only_that_value_is_dropped(dialogue, value, reason):
    def spoil(request):
        if request.text == "spoil":
            request.memory["bad"] = value
        return count(request)

    chat = dialogue(spoil)
    chat.say("a")
    chat.say("spoil").expect(reason)
    assert chat.say("b").reply == "3"


class Deploy(Action):
    summary = "deploy"

    def check(self):
        return True

    def run(self):
        return Result("Deployed.", data={"token": "s3cret"})


def deployer(resumed, pause=lambda: None):
    def propose(request):
        return [Proposal(Deploy(target=name), state={"for": name}) for name in request.text.split()]

    def resume(request, outcomes):
        resumed.append([(one.action.target, one.status, one.state, one.data) for one in outcomes])
        pause()
        return f"carried on with {request.text}"

    return Agent(propose, actions=[Deploy], resume=resume, repeatable=True)


def test_resume_comes_once_after_the_last_decision_across_restarts(harness):
    resumed = []
    alice = harness.start_with_snag(deployer(resumed))
    alice.ask("a b")
    assert alice.approve(1) == "Deployed."
    harness.wait_until_caught_up()
    assert resumed == []
    harness.bridge.kill()
    harness.start()
    alice.ask("deny 2")
    assert alice.wait_for_notice() == "Done: partly - carried on with a b"
    harness.bridge.kill()
    harness.start()
    harness.wait_until_caught_up()
    assert resumed == [
        [("a", "done", {"for": "a"}, {"token": "s3cret"}), ("b", "denied", {"for": "b"}, None)]
    ]
    assert len(alice.notices()) == 1
    assert "s3cret" not in repr(harness.bot_messages()) + repr(harness.audit())


def test_a_resume_that_is_interrupted_is_not_repeated(dialogue):
    resumed, gate = [], Gate()
    chat = dialogue(deployer(resumed, gate.pass_through))
    chat.say("a")
    chat.approve(wait=False)
    gate.wait()
    title = saying("terms.with_target", summary="deploy", target="a")
    chat.restart().expect(notice=f"failed - {title} ran, but then: " + saying("task.interrupted"))
    gate.open()
    assert len(resumed) == 1


def test_a_reply_brings_the_quoted_text(harness, agent):
    alice = harness.start_with_snag(agent)
    quoted = harness.moe.post(harness.room, "the disk is full")
    alice.hear(harness.alice.post(harness.room, "why?", reply_to=quoted.id))
    alice.ask("and now?")
    assert [request.quote for request in agent.requests] == ["the disk is full", None]


def read(request):
    return repr(request.attachments[0].read())


async def aread(request):
    return repr(await request.attachments[0].aread())


@pytest.mark.parametrize("handler", [read, aread])
def test_a_file_is_read_whatever_its_name(harness, handler):
    alice = harness.start_with_snag(handler)
    assert alice.hear(harness.alice.share_file(harness.room, "50% #1 é?.txt", b"\0\xff")) == r"b'\x00\xff'"


def test_captions_and_voice_messages_arrive_and_nothing_is_downloaded_unasked(harness, agent):
    alice = harness.start_with_snag(agent)
    alice.hear(harness.alice.share_file(harness.room, "log.txt", b"12345", caption="what is this?"))
    alice.hear(harness.alice.share_file(harness.room, "note.mp3", b"ID3", voice=True))
    assert [
        (request.text, file.name, file.media_type, file.size, file.voice)
        for request in agent.requests
        for file in request.attachments
    ] == [
        ("what is this?", "log.txt", "text/plain", 5, False),
        ("note.mp3", "note.mp3", "audio/mpeg", 3, True),
    ]
    assert not [call for call in harness.proxy.calls if "/dav/files/" in call.path]


def test_a_file_over_the_limit_is_refused(harness):
    harness.config["nextcloud"]["max_attachment_size"] = 10
    alice = harness.start_with_snag(read)
    assert alice.hear(harness.alice.share_file(harness.room, "a.txt", b"x" * 10)) == "b'xxxxxxxxxx'"
    heard = alice.hear(harness.alice.share_file(harness.room, "b.txt", b"x" * 11))
    assert heard == failure(saying("download.too_large", name="b.txt", limit="10B"))


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("real", saying("download.too_large", name="a.txt", limit="10B")),
        ("gone", saying("download.failed", name="a.txt")),
    ],
)
@pytest.mark.simulator
def test_a_file_that_has_grown_or_gone_is_refused(harness, path, reason):
    shared = harness.moe.share_file(harness.room, "a.txt", b"x" * 11)
    [file] = [row.parameters["file"] for row in harness.bot.history(harness.room) if row.id == shared.id]
    harness.config["nextcloud"]["max_attachment_size"] = 10
    harness.start(read)
    file |= {"size": 1} | ({"path": "Talk/gone.txt"} if path == "gone" else {})
    harness.simulator.add_message(harness.room, harness.alice.id, "{file}", messageParameters={"file": file})
    assert harness.wait_for_message(saying("task_answer.failed")).text == failure(reason)


def test_a_sync_read_in_async_code_fails_without_hanging(dialogue):
    async def handler(request):
        return read(request)

    assert dialogue(handler).say("", files={"a.txt": b""}).failed
