"""One request, one answer, as Snag hears it."""

import asyncio
import sys

import pytest

from talkbridge import Agent, Card, Confirmation, Failed, Notice, Plan, Reply, Step
from tests.support.doubles.snag import Snag
from tests.support.ops import Gate
from tests.support.saying import failure, saying

RAISED = failure(
    saying("task_answer.with_error_id", text=saying("job.raised", who=saying("code.agent")), id="t1")
)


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
        (lambda request: None, saying("task_answer.none")),
        (lambda request: " ", saying("task_answer.none")),
        (refusing, failure("The backup host is down.")),
        (raising, RAISED),
        (exiting, RAISED),
        (
            exiting_in_a_subtask,
            RAISED,
        ),
        (
            lambda request: sys.exit(),
            RAISED,
        ),
        (
            lambda request: next(iter([])),
            RAISED,
        ),
        (
            lambda request: 7,
            failure(saying("output.unknown_kind", kind="int")),
        ),
        (
            lambda request: "x" * 200_001,
            failure(saying("task_limit.characters", limit=200_000)),
        ),
        (lambda request: [""] * 51, failure(saying("task_limit.outputs", limit=50))),
    ],
)
def test_every_kind_of_handler_gets_exactly_one_reply(harness, handler, heard, monkeypatch):
    monkeypatch.setattr("talkbridge.core.outputs.MOST_OUTPUTS", 50)
    snag = harness.start_with_snag(handler)
    question = snag.say("ping")
    assert snag.hear(question) == heard
    harness.wait_until_caught_up()
    assert harness.replies_to(question) == [heard]


def test_cards_and_confirmations_are_silent_and_never_heard_as_the_answer(harness):
    snag = harness.start_with_snag(lambda request: [Confirmation("On it."), Card("a table"), "the answer"])
    assert snag.ask("ping") == "the answer"
    posted = [
        (post.text, post.reference.partition("talkbridge")[0], post.silent) for post in harness.bot_messages()
    ]
    assert posted == [
        ("On it.", "agent-confirm:", True),
        ("a table", "agent-card:", True),
        ("the answer", "", False),
    ]


def test_notices_stand_alone_on_one_line_each(harness):
    snag = harness.start_with_snag(
        lambda request: [Notice("backup check -\nall current."), Notice("renewal", ok=False)]
    )
    assert snag.ask("check") == saying("task_answer.finished")
    snag.wait_for_notice("renewal")
    assert snag.notices() == ["Done: backup check - all current.", "Done: failed - renewal"]


def test_a_burst_of_notices_is_folded_but_its_failures_are_not(harness):
    async def burst(request):
        return [Notice(f"job {index}", ok=index != 8) for index in range(10)]

    snag = harness.start_with_snag(burst)
    snag.ask("go on")
    harness.wait_until_caught_up()
    heard = ["Done: failed - job 8", "Done: job 0", "Done: job 1", "Done: job 2", "6 more done."]
    assert sorted(snag.notices()) == sorted(heard)
    assert harness.wait_for_message("- job 3").text.splitlines() == [
        f"- job {index}" for index in (3, 4, 5, 6, 7, 9)
    ]


def test_a_long_notice_continues_in_a_card(harness):
    text = "word " * 400 + "end"
    snag = harness.start_with_snag(lambda request: Notice(text))
    snag.ask("report")
    assert snag.wait_for_notice("word").endswith("…")
    assert harness.wait_for_message("word word").text == text


def test_a_slow_task_gets_one_working_card_and_blocks_no_question(harness):
    gate = Gate()

    def handler(request):
        if request.text == "slow":
            yield Step("checking the disks")
            gate.pass_through()
        yield request.text

    snag = harness.start_with_snag(handler)
    slow = snag.say("slow")
    gate.wait()
    assert snag.ask("quick") == "quick"
    harness.clock.advance(11)
    assert harness.wait_for_message("Working on it: checking the disks").parent_id == slow.id
    harness.clock.advance(11)
    gate.open()
    assert snag.hear(slow) == "slow"
    assert len(harness.replies_to(slow)) == 2


def test_a_hung_agent_times_out_and_harms_no_other(harness):
    gate = Gate()
    harness.config["agents"]["other"] = {"handler": "given:given", "users": "everyone"}
    harness.agents["other"] = echo
    other = Snag(harness.alice, harness.add_room("other", agent="other"))
    snag = harness.start_with_snag(lambda request: gate.pass_through(), timeout="8s", concurrency=1)
    hung = snag.say("hang")
    gate.wait()
    assert other.ask("ping") == "ping"
    harness.clock.advance(8)
    assert snag.hear(hung) == failure(saying("job.timed_out", who=saying("code.agent"), seconds=8))
    gate.open()


def test_a_generator_that_outlives_its_timeout_has_no_more_effect(harness):
    gate, ended = Gate(), Gate()

    def handler(request):
        try:
            gate.pass_through()
            yield Notice("too late")
        finally:
            ended.open()
            ended.pass_through()

    snag = harness.start_with_snag(handler, timeout=5)
    question = snag.say("hang")
    gate.wait()
    harness.clock.advance(5)
    snag.hear(question)
    gate.open()
    ended.wait()
    harness.wait_until_caught_up()
    assert snag.notices() == []


def test_an_answer_over_the_limit_continues_in_cards(harness):
    lines = [f"line {index} " + "é" * 90 for index in range(700)]
    snag = harness.start_with_snag(lambda request: "\n".join(lines))
    question = snag.say("everything")
    assert snag.hear(question).startswith("line 0 ")
    harness.wait_until_caught_up()
    assert "\n".join(harness.replies_to(question)).splitlines() == lines
    cards = [
        post.reference.startswith("agent-card:")
        for post in harness.bot_messages()
        if post.parent_id == question.id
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
def test_text_is_changed_only_where_it_would_have_an_effect(harness, text, heard):
    assert harness.start_with_snag(lambda request: text).ask("say it") == heard


def test_agent_text_pings_nobody(harness):
    bob = harness.bob.id
    text = f'@all @{bob} @"{bob}"\n```\n @{bob}\n```'
    snag = harness.start_with_snag(lambda request: [Notice(text), Card(text), text])
    assert snag.ask("shout").replace("\u2060", "") == text
    snag.wait_for_notice()
    assert not harness.bob.was_mentioned(harness.room)


def test_a_private_answer_is_posted_only_where_the_asker_is_alone_with_the_bridge(harness):
    alone = harness.alice.create_room("private", harness.bot)
    harness.config["rooms"]["private"] = {"token": alone, "agent": "ops"}
    snag = harness.start_with_snag(lambda request: Reply("your pulse is 52", sensitivity="private"))
    assert saying("post.withheld") in snag.ask("pulse?")
    assert Snag(harness.alice, alone).ask("pulse?") == "your pulse is 52"


def test_a_private_agent_shows_nothing_in_a_shared_room(harness):
    snag = harness.start_with_snag(
        lambda request: [Card("52"), Confirmation("52"), Notice("52"), "52"], sensitivity="private"
    )
    assert saying("post.withheld") in snag.ask("pulse?")
    snag.wait_for_notice(saying("post.withheld"))
    assert [post.text for post in harness.bot_messages() if "52" in post.text] == []


def test_a_quote_that_a_moderator_rewrote_is_left_out(harness):
    snag = harness.start_with_snag(lambda request: repr(request.quote))
    earlier = snag.say("hello")
    harness.moe.edit(harness.room, earlier.id, "a moderator's words")
    assert snag.hear(harness.alice.post(harness.room, "do that", reply_to=earlier.id)) == "None"


def test_only_listed_people_reach_the_agent(harness):
    asked = []
    snag = harness.start_with_snag(lambda request: asked.append(request.text))
    harness.bridge.stop()
    harness.moe.post(harness.room, "not listed")
    harness.moe.guest(harness.room, harness.alice.id).post(harness.room, "a guest")
    harness.bob.post(harness.room, "another bridge", reference="talkbridge-" + "0" * 32)
    harness.bot.post(harness.room, "the bridge's own account")
    harness.moe.edit(harness.room, harness.bob.post(harness.room, "hello").id, "a moderator's words")
    harness.bob.edit(harness.room, harness.bob.post(harness.room, "typo").id, "mended by its author")
    harness.bob.react(harness.room, snag.say("listed").id, "👍")
    harness.start()
    harness.wait_until_caught_up()
    assert sorted(asked) == ["listed", "mended by its author"]


def test_everyone_means_members_and_never_guests(harness):
    harness.start(lambda request: request.user, users="everyone")
    guest = harness.moe.guest(harness.room, "guest").post(harness.room, "who am I?")
    assert Snag(harness.moe, harness.room).ask("who am I?") == harness.moe.id
    assert harness.replies_to(guest) == []


def test_in_mention_mode_only_a_mention_is_a_request(harness):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    snag = harness.start_with_snag(echo)
    chatter = snag.say("lunch?")
    assert snag.ask(f"@{harness.bot.id} disk space") == "disk space"
    assert harness.replies_to(chatter) == []


def test_placeholders_become_readable_text_and_typed_braces_stay(harness):
    seen = []
    snag = harness.start_with_snag(seen.append)
    snag.hear(
        harness.alice.share_file(
            harness.room, "log 1.txt", b"hello", caption=f"ask @{harness.bob.id} about {{x}}"
        )
    )
    assert seen[0].text == f"ask @{harness.bob.id} about {{x}}"
    assert [(file.name, file.media_type, file.size) for file in seen[0].attachments] == [
        ("log 1.txt", "text/plain", 5)
    ]
    assert (seen[0].user, seen[0].agent, seen[0].channel, seen[0].room) == (
        harness.alice.id,
        "ops",
        "talk",
        "ops",
    )


@pytest.mark.simulator
def test_past_the_limit_of_waiting_requests_the_next_is_refused_at_once(harness, monkeypatch):
    monkeypatch.setattr("talkbridge.talk.reading.requests.MOST_WAITING", 2)
    gate = Gate()
    snag = harness.start_with_snag(Agent(lambda request: gate.pass_through()), concurrency=1)
    snag.say("running")
    gate.wait()
    snag.say("waiting"), snag.say("waiting")
    assert snag.ask("one too many") == saying("skipped.too_many", count=2)
    gate.open()
