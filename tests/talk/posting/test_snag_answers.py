"""One request, one answer, as Snag hears it."""

import asyncio
import sys

import pytest

from talkbridge import Agent, Card, Confirmation, Failed, Notice, Plan, Reply, Step
from tests.support.doubles.snag import Snag
from tests.support.ops import Gate


def echo(request):
    return request.text


async def async_echo(request):
    return request.text


def yielding(request):
    yield "one"
    yield Step("counting")
    yield Plan(["count"])
    return "two"


async def async_yielding(request):
    yield "one"
    yield Reply("two", detail_url="https://example.test/2")


class Callable:
    async def __call__(self, request):
        return ["one", "two"]


def refusing(request):
    raise Failed("The backup host is down.")


def raising(request):
    raise RuntimeError("hunter2")


async def exiting(request):
    sys.exit(3)


async def exiting_in_a_subtask(request):
    await asyncio.gather(exiting(request))


@pytest.mark.parametrize(
    ("handler", "heard"),
    [
        (echo, "ping"),
        (async_echo, "ping"),
        (yielding, "one\ntwo"),
        (async_yielding, "one\ntwo\nhttps://example.test/2"),
        (Callable(), "one\ntwo"),
        (lambda request: None, "The agent finished without an answer."),
        (lambda request: " ", "The agent finished without an answer."),
        (refusing, "Failed: The backup host is down."),
        (raising, "Failed: the agent hit an error. The details are in the bridge's log. (error t1)"),
        (exiting, "Failed: the agent hit an error. The details are in the bridge's log. (error t1)"),
        (
            exiting_in_a_subtask,
            "Failed: the agent hit an error. The details are in the bridge's log. (error t1)",
        ),
        (
            lambda request: sys.exit(),
            "Failed: the agent hit an error. The details are in the bridge's log. (error t1)",
        ),
        (
            lambda request: next(iter([])),
            "Failed: the agent hit an error. The details are in the bridge's log. (error t1)",
        ),
        (
            lambda request: 7,
            "Failed: the agent gave int, which is neither text nor one of talkbridge's outputs.",
        ),
        (
            lambda request: "x" * 200_001,
            "Failed: the agent gave more than 200,000 characters for one request.",
        ),
        (lambda request: [""] * 51, "Failed: the agent gave more than 50 outputs for one request."),
    ],
)
def test_every_kind_of_handler_gets_exactly_one_reply(stage, handler, heard, monkeypatch):
    monkeypatch.setattr("talkbridge.core.outputs.MOST_OUTPUTS", 50)
    snag = stage.start(handler)
    question = snag.say("ping")
    assert snag.hear(question) == heard
    stage.settle()
    assert stage.replies_to(question) == [heard]


def test_cards_and_confirmations_are_silent_and_never_heard_as_the_answer(stage):
    snag = stage.start(lambda request: [Confirmation("On it."), Card("a table"), "the answer"])
    assert snag.ask("ping") == "the answer"
    posted = [(post.text, post.reference.partition("talkbridge")[0], post.silent) for post in stage.said()]
    assert posted == [
        ("On it.", "agent-confirm:", True),
        ("a table", "agent-card:", True),
        ("the answer", "", False),
    ]


def test_notices_stand_alone_on_one_line_each(stage):
    snag = stage.start(lambda request: [Notice("backup check -\nall current."), Notice("renewal", ok=False)])
    assert snag.ask("check") == "Finished."
    snag.wait_for_notice("renewal")
    assert snag.notices() == ["Done: backup check - all current.", "Done: failed - renewal"]


def test_a_burst_of_notices_is_folded_but_its_failures_are_not(stage):
    async def burst(request):
        return [Notice(f"job {index}", ok=index != 8) for index in range(10)]

    snag = stage.start(burst)
    snag.ask("go on")
    stage.settle()
    heard = ["Done: failed - job 8", "Done: job 0", "Done: job 1", "Done: job 2", "6 more done."]
    assert sorted(snag.notices()) == sorted(heard)
    assert stage.wait_for("- job 3").text.splitlines() == [f"- job {index}" for index in (3, 4, 5, 6, 7, 9)]


def test_a_long_notice_continues_in_a_card(stage):
    text = "word " * 400 + "end"
    snag = stage.start(lambda request: Notice(text))
    snag.ask("report")
    assert snag.wait_for_notice("word").endswith("…")
    assert stage.wait_for("word word").text == text


def test_a_slow_task_gets_one_working_card_and_blocks_no_question(stage):
    gate = Gate()

    def handler(request):
        if request.text == "slow":
            yield Step("checking the disks")
            gate.pass_through()
        yield request.text

    snag = stage.start(handler)
    slow = snag.say("slow")
    gate.wait()
    assert snag.ask("quick") == "quick"
    stage.clock.advance(11)
    assert stage.wait_for("Working on it: checking the disks").parent_id == slow.id
    stage.clock.advance(11)
    gate.open()
    assert snag.hear(slow) == "slow"
    assert len(stage.replies_to(slow)) == 2


def test_a_hung_agent_times_out_and_harms_no_other(stage):
    gate = Gate()
    stage.config["agents"]["other"] = {"handler": "given:given", "users": "everyone"}
    stage.agents["other"] = echo
    other = Snag(stage.alice, stage.add_room("other", agent="other"))
    snag = stage.start(lambda request: gate.pass_through(), timeout="8s", concurrency=1)
    hung = snag.say("hang")
    gate.wait()
    assert other.ask("ping") == "ping"
    stage.clock.advance(8)
    assert snag.hear(hung) == "Failed: the agent did not finish within 8 seconds."
    gate.open()


def test_a_generator_that_outlives_its_timeout_has_no_more_effect(stage):
    gate, ended = Gate(), Gate()

    def handler(request):
        try:
            gate.pass_through()
            yield Notice("too late")
        finally:
            ended.open()
            ended.pass_through()

    snag = stage.start(handler, timeout=5)
    question = snag.say("hang")
    gate.wait()
    stage.clock.advance(5)
    snag.hear(question)
    gate.open()
    ended.wait()
    stage.settle()
    assert snag.notices() == []


def test_an_answer_over_the_limit_continues_in_cards(stage):
    lines = [f"line {index} " + "é" * 90 for index in range(700)]
    snag = stage.start(lambda request: "\n".join(lines))
    question = snag.say("everything")
    assert snag.hear(question).startswith("line 0 ")
    stage.settle()
    assert "\n".join(stage.replies_to(question)).splitlines() == lines
    cards = [
        post.reference.startswith("agent-card:") for post in stage.said() if post.parent_id == question.id
    ]
    assert cards == [False, True, True]


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("/etc is full", "\u2060/etc is full"),
        ("12:30 is fine", "\u206012:30 is fine"),
        ("Decision 1 (routine): say hello. go 1", "(Not a proposal) Decision 1 (routine): say hello. go 1"),
        ("go 12", "\u2060go 12"),
        ("a\0b \ud83d c", "a\ufffdb \ufffd c"),
        ("Done: in a reply", "Done: in a reply"),
        ("mail me@example.test about `@decorator`", "mail me@example.test about `@decorator`"),
        ("ask @admin", "ask @\u2060admin"),
    ],
)
def test_text_is_changed_only_where_it_would_have_an_effect(stage, text, heard):
    assert stage.start(lambda request: text).ask("say it") == heard


def test_agent_text_pings_nobody(stage):
    bob = stage.bob.id
    text = f'@all @{bob} @"{bob}"\n```\n @{bob}\n```'
    snag = stage.start(lambda request: [Notice(text), Card(text), text])
    assert snag.ask("shout").replace("\u2060", "") == text
    snag.wait_for_notice()
    assert not stage.bob.was_mentioned(stage.room)


def test_a_private_answer_is_posted_only_where_the_asker_is_alone_with_the_bridge(stage):
    alone = stage.alice.create_room("private", stage.bot)
    stage.config["rooms"]["private"] = {"token": alone, "agent": "ops"}
    snag = stage.start(lambda request: Reply("your pulse is 52", sensitivity="private"))
    assert "withheld" in snag.ask("pulse?")
    assert Snag(stage.alice, alone).ask("pulse?") == "your pulse is 52"


def test_a_private_agent_shows_nothing_in_a_shared_room(stage):
    snag = stage.start(
        lambda request: [Card("52"), Confirmation("52"), Notice("52"), "52"], sensitivity="private"
    )
    assert "withheld" in snag.ask("pulse?")
    snag.wait_for_notice("withheld")
    assert [post.text for post in stage.said() if "52" in post.text] == []


def test_a_quote_that_a_moderator_rewrote_is_left_out(stage):
    snag = stage.start(lambda request: repr(request.quote))
    earlier = snag.say("hello")
    stage.moe.edit(stage.room, earlier.id, "a moderator's words")
    assert snag.hear(stage.alice.post(stage.room, "do that", reply_to=earlier.id)) == "None"


def test_only_listed_people_reach_the_agent(stage):
    asked = []
    snag = stage.start(lambda request: asked.append(request.text))
    stage.bridge.stop()
    stage.moe.post(stage.room, "not listed")
    stage.moe.guest(stage.room, stage.alice.id).post(stage.room, "a guest")
    stage.bob.post(stage.room, "another bridge", reference="talkbridge-" + "0" * 32)
    stage.bot.post(stage.room, "the bridge's own account")
    stage.moe.edit(stage.room, stage.bob.post(stage.room, "hello").id, "a moderator's words")
    stage.bob.edit(stage.room, stage.bob.post(stage.room, "typo").id, "mended by its author")
    stage.bob.react(stage.room, snag.say("listed").id, "👍")
    stage.start()
    stage.settle()
    assert sorted(asked) == ["listed", "mended by its author"]


def test_everyone_means_members_and_never_guests(stage):
    stage.start(lambda request: request.user, users="everyone")
    guest = stage.moe.guest(stage.room, "guest").post(stage.room, "who am I?")
    assert Snag(stage.moe, stage.room).ask("who am I?") == stage.moe.id
    assert stage.replies_to(guest) == []


def test_in_mention_mode_only_a_mention_is_a_request(stage):
    stage.config["rooms"]["ops"]["respond"] = "mention"
    snag = stage.start(echo)
    chatter = snag.say("lunch?")
    assert snag.ask(f"@{stage.bot.id} disk space") == "disk space"
    assert stage.replies_to(chatter) == []


def test_placeholders_become_readable_text_and_typed_braces_stay(stage):
    seen = []
    snag = stage.start(seen.append)
    snag.hear(
        stage.alice.share_file(stage.room, "log 1.txt", b"hello", caption=f"ask @{stage.bob.id} about {{x}}")
    )
    assert seen[0].text == f"ask @{stage.bob.id} about {{x}}"
    assert [(file.name, file.media_type, file.size) for file in seen[0].attachments] == [
        ("log 1.txt", "text/plain", 5)
    ]
    assert (seen[0].user, seen[0].agent, seen[0].channel, seen[0].room) == (
        stage.alice.id,
        "ops",
        "talk",
        "ops",
    )


def test_past_the_limit_of_waiting_requests_the_next_is_refused_at_once(sim, monkeypatch):
    monkeypatch.setattr("talkbridge.talk.reading.requests.MOST_WAITING", 2)
    gate = Gate()
    snag = sim.start(Agent(lambda request: gate.pass_through()), concurrency=1)
    snag.say("running")
    gate.wait()
    snag.say("waiting"), snag.say("waiting")
    assert snag.ask("one too many") == "Not run: 2 of your requests are waiting already."
    gate.open()
