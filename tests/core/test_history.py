"""A chat's history and a room's conversation: what they hold, what gives way, and whose files can be read."""

import asyncio
import threading
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from talkbridge import Action, Agent, CalledTool, Failed, Proposal, Reply, ToolRound
from talkbridge.core.history import MOST_CHARACTERS, MOST_TASKS
from talkbridge.sdk.attachment import Download
from tests.support.ops import Gate
from tests.support.saying import saying


class Wipe(Action):
    summary = "wipe"

    def check(self):
        return True

    def run(self):
        return "Wiped."


class Recorder:
    def __init__(self):
        self.requests = []
        self.started = threading.Event()

    def __call__(self, request):
        self.requests.append(request)
        word, _, rest = request.text.partition(" ")
        if word == "look":
            yield ToolRound([CalledTool("look", "{}", rest * 100 if len(rest) > 200 else rest, "1")])
        if word == "fail":
            raise Failed("the NAS is off.")
        if word == "slow":
            self.started.set()
            request.stopping.wait(30)
        if word == "wipe":
            yield Proposal(Wipe(target=rest))
        else:
            yield Reply(f"re {word}", sensitivity="private" if word == "pin" else "personal")

    @property
    def history(self):
        return self.requests[-1].history

    @property
    def texts(self):
        return [turn.text for turn in self.history]


@pytest.fixture
def agent():
    return Recorder()


def test_history_has_failures_stops_and_proposals_with_their_endings(dialogue, agent):
    chat = dialogue(Agent(agent, actions=[Wipe]), style="chat")
    chat.say("fail")
    chat.say("slow", wait=False)
    assert agent.started.wait(10)
    chat.say("stop")
    chat.say("wipe db1")
    chat.say("stop")
    chat.say("wipe db2")
    chat.approve()
    chat.say("wipe db3")
    chat.say("what now?")
    assert [turn.role for turn in agent.history] == ["user", "agent"] * 5
    assert [turn.kind for turn in agent.history[1::2]] == ["failure", "stop", *["proposal"] * 3]
    failure, _, stopped, done, waiting = agent.texts[1::2]
    assert "the NAS is off." in failure
    assert "db1" in stopped
    assert "did not run" in stopped
    assert "Wiped." in done
    assert "waits for approval" in waiting


def test_history_gives_way_in_steps_and_says_so(dialogue, agent):
    chat = dialogue(agent)
    for number in range(MOST_TASKS + 5):
        chat.say(str(number))
    histories = [list(request.history) for request in agent.requests]
    steps = [after for before, after in pairwise(histories) if after[: len(before)] != before]
    assert [len(step) for step in steps] == [40]
    assert [request.history_cut for request in agent.requests] == [False] * (MOST_TASKS + 1) + [True] * 4


def test_what_is_oldest_and_largest_gives_way_first(dialogue, agent):
    chat = dialogue(agent)
    for text in ("look small", "look " + "a" * 250, "b " + "b" * 20_000, "c " + "c" * 20_000, "now?"):
        chat.say(text)
    small, large = (turn.rounds[0].calls[0].result for turn in agent.history if turn.rounds)
    assert small == "small"
    assert large.endswith("characters are left out.)")
    assert [len(text) > 20_000 for text in agent.texts[4::2]] == [False, True]
    assert sum(map(len, agent.texts)) < MOST_CHARACTERS


@pytest.mark.parametrize(("sensitivity", "kept"), [("personal", []), ("private", ["pin", "re pin"])])
def test_a_private_answer_is_recalled_only_where_all_answers_are_private(dialogue, agent, sensitivity, kept):
    chat = dialogue(agent, sensitivity=sensitivity)
    for text in ("pin", "what was it?"):
        chat.say(text)
    assert agent.texts == kept


def reads_files(request):
    files = [file for each in (*request.history, *request.conversation()) for file in each.attachments]
    return " ".join(f"{file.name}={file.read().decode()}" for file in files) or "none"


def test_the_files_of_earlier_turns_and_of_the_room_can_be_read_until_new(dialogue):
    chat = dialogue(reads_files, style="chat")
    chat.say("mine", files={"a.txt": b"A"})
    chat.overhear("hers", files={"b.txt": b"B"})
    assert chat.say("read").reply == "a.txt=A a.txt=A b.txt=B"
    chat.say("new")
    assert chat.say("read").reply == "none"


def test_no_address_reaches_a_file_that_the_task_may_not_draw_on(dialogue):
    async def tries_addresses(request):
        if request.text != "try":
            return Reply("ok", sensitivity="private" if request.text == "private" else "personal")
        found = []
        for place in ("task", "message"):
            queries = [request._send(Download(0, **{place: number})) for number in range(20)]
            answers = await asyncio.gather(*queries, return_exceptions=True)
            found.append("".join(each.decode() for each in answers if not isinstance(each, Failed)))
        return " ".join(found)

    chat = dialogue(tries_addresses, style="chat")
    chat.say("before new", files={"a.txt": b"A"})
    chat.say("new")
    chat.say("bob's", user="bob", files={"b.txt": b"B"})
    chat.say("private", files={"c.txt": b"C"})
    chat.say("plain", files={"d.txt": b"D"})
    assert chat.say("try").reply == "D BCD"  # the messages themselves are there for all in the room


def test_a_conversation_can_be_read_by_time_and_by_words(dialogue):
    def searches(request):
        found = [
            request.conversation(words="BUDGET plan"),
            request.conversation(
                since=datetime(2027, 3, 2, tzinfo=UTC), until=datetime.fromisoformat("2027-03-03")
            ),
            request.conversation(1, until=datetime(2027, 3, 2, tzinfo=UTC)),
        ]
        return repr([[f"{said.at:%d} {said.text}" for said in each] for each in found])

    chat = dialogue(searches, now=datetime(2027, 3, 1, 9, tzinfo=UTC))
    chat.overhear("the plan", files={"budget.ods": b""})
    for text in ("budget", "lunch"):
        chat.advance(24 * 3600)
        chat.overhear(text)
    assert chat.say("search").reply == repr([["01 the plan"], ["02 budget"], ["01 the plan"]])


@pytest.mark.chat_style
def test_a_file_that_is_no_longer_shared_is_gone_from_the_conversation(harness):
    gate = Gate()

    def reads_late(request):
        [file] = [file for said in request.conversation() for file in said.attachments]
        first = file.read().decode()
        gate.pass_through()
        try:
            return file.read().decode()
        except Failed as failed:
            return f"{first}, then {failed}"

    harness.start(reads_late)
    shared = harness.moe.share_file(harness.room, "plan.txt", b"first")
    asked = harness.alice.post(harness.room, "read it")
    gate.wait()
    harness.moe.delete(harness.room, shared.id)
    harness.moe.share_file(harness.room, "plan.txt", b"second")
    gate.open()
    assert harness.answer_to(asked).text == "first, then " + saying("room_history.file_gone")


@pytest.mark.parametrize("change", ["delete it", "edit it", "delete its answer", "delete an earlier one"])
def test_tool_results_are_erased_with_their_message(harness, change):
    def looks(request):
        if request.text.startswith("look"):
            yield ToolRound([CalledTool("find", '{"name": "a\\nZ\\u00fcrich"}', "hunter2")])
        yield f"{len([turn for turn in request.history if turn.rounds])}"

    harness.start(looks)
    earlier = harness.alice.post(harness.room, "Zürich")
    asked = harness.alice.post(harness.room, "look" if "earlier" in change else "look Zürich")
    answer = harness.answer_to(asked)
    assert harness.ask(harness.alice, "kept?").text == "1"
    if change == "edit it":
        harness.alice.edit(harness.room, asked.id, "look")
    elif change == "delete its answer":
        harness.moe.delete(harness.room, answer.id)
    else:
        harness.alice.delete(harness.room, (earlier if "earlier" in change else asked).id)
    assert harness.ask(harness.alice, "kept?").text == "0"
    with harness.store() as store:
        assert not store.database.rows("SELECT * FROM tool_rounds")
