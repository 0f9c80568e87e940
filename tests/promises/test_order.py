"""A chat's requests start in order, and nothing that was said is lost to a reload or an outage."""

import pytest

from talkbridge import Agent, Notice, Proposal
from talkbridge.store.operations import NoticeContent, Send
from talkbridge.talk.styles.snag import SHOWN
from tests.support.doubles.proxy import Answer
from tests.support.doubles.snag import Snag
from tests.support.ops import HEADING, TITLE
from tests.support.saying import saying, snag_refusal


def turns(request):
    return f"{request.text} after {[turn.text for turn in request.history if turn.role == 'user']}"


def test_each_request_waits_for_the_one_before_and_sees_it(dialogue, gate):
    chat = dialogue(gate.before(turns, only="a"))
    for text in "abc":
        chat.say(text, wait=False)
    gate.wait()
    gate.open()
    replies = [line for line in chat.wait().transcript if line.startswith("bot")]
    assert replies == [
        f"bot [reply]: {text}" for text in ("a after []", "b after ['a']", "c after ['a', 'b']")
    ]


@pytest.mark.parametrize("serial", [False, True])
@pytest.mark.simulator
def test_later_requests_pass_a_background_job_unless_the_agent_is_serial(harness, gate, serial):
    snag = harness.start_with_snag(Agent(gate.before(turns, only="a"), serial=serial))
    snag.say("a")
    gate.wait()
    second = snag.say("b")
    harness.wait_for_store(lambda store: store.tasks.count("waiting"))
    harness.clock.advance(5)
    assert Snag(harness.bob, harness.room).ask("c") == "c after []"
    if serial:
        assert harness.replies_to(second) == []
        gate.open()
    assert snag.hear(second) == "b after ['a']"


@pytest.mark.simulator
def test_a_room_that_is_removed_and_put_back_loses_nothing(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("hello")
    harness.simulator.wait_until(lambda: harness.simulator.waiting_polls(harness.bot.id))
    rooms, harness.config["rooms"] = harness.config["rooms"], {}
    assert harness.reload()
    said = [snag.say("one")]
    harness.simulator.wait_until(lambda: not harness.simulator.waiting_polls(harness.bot.id))
    said.append(snag.say("two"))
    harness.config["rooms"] = rooms
    assert harness.reload()
    assert [snag.hear(message) for message in said] == ["You said one", "You said two"]


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.chat_style
@pytest.mark.simulator
def test_an_asker_who_repeats_is_told_that_it_is_under_way_and_how_it_ends(harness, ops, gate, style):
    ops.check = gate.then_return(True)
    other = harness.add_room("other", style=style)
    harness.moe.remove(other, harness.alice)
    harness.agent_config["approval_room"] = "ops"
    harness.start(
        Agent(
            lambda request: Proposal(ops.actions["restart"](target="web-1")), actions=[ops.actions["restart"]]
        )
    )
    harness.ask(harness.bob, "restart", other)
    harness.wait_for_row(lambda row: "go 1" in row.text)
    harness.alice.post(harness.room, "go 1")
    gate.wait()
    under_way = saying("task_answer.under_way", title=HEADING if style == "chat" else TITLE)
    assert harness.ask(harness.bob, "restart", other).text.startswith(under_way)
    gate.open()
    assert harness.wait_for_row(lambda row: "Restarted web-1." in row.text, room=other)
    assert ops.ran == ["web-1"]


@pytest.mark.parametrize(
    "deny", ["Deny, 1.", "deny 1。", "deny 1…", "deny 1?", "deny 1—wrong host", "don't go 1"]
)
@pytest.mark.simulator
def test_a_deny_in_other_words_stops_a_go_from_the_same_downtime(harness, ops, deny):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.bridge.stop()
    snag.say("go 1"), snag.say(deny)
    harness.start()
    harness.wait_for_message("1: denied")
    assert (ops.ran, ops.asked) == ([], ["restart web-1"])


@pytest.mark.simulator
def test_whatever_could_be_a_go_is_counted_or_refused_aloud(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    for text in (
        "go \uff15",
        "go \u0661\u0660",
        "Go, 14.",
        "“go 5”",
        "`go 5`",
        "\u200fgo 5",
        "approve 5",
        "go 14 confirm",
        "go 14 wipe it",
    ):
        assert snag.ask(text) == snag_refusal("refusal.unknown")
    snag.ask("restart web-1")
    assert snag.ask("Go, one.").startswith("Restarted web-1.")
    assert ops.asked == ["restart web-1"]


def test_a_request_in_a_thread_has_the_terms_shown_there_too(harness, ops):
    if not harness.has_threads:
        pytest.skip("this Talk has no threads")
    snag = harness.start_with_snag(ops.agent)
    root = harness.moe.start_thread(harness.room, "Outage", "the site is down")
    asked = harness.alice.post(harness.room, "restart web-1", thread=root.id)
    assert snag.hear(asked) == "I proposed it."
    assert [message.thread_id for message in harness.bot_messages() if "Reply go 1" in message.text] == [
        None,
        root.id,
    ]
    assert snag.hear(harness.alice.post(harness.room, "go 1", thread=root.id)).startswith("Restarted web-1.")


@pytest.mark.simulator
def test_a_result_of_several_lines_follows_its_notice_in_a_card(harness, ops, gate):
    ops.actions["restart"].run = gate.then_return("One.\nTwo.")
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1"), snag.say("go 1")
    gate.wait()
    harness.clock.advance(20)
    gate.open()
    assert "web-1 - One. Two." in snag.wait_for_notice()
    assert harness.wait_for_message(f"{TITLE} - One.\nTwo.").silent


@pytest.mark.simulator
def test_an_action_that_ends_after_its_timeout_is_reported_and_audited(harness, ops, gate):
    ops.run = gate.pass_through
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1"), snag.say("go 1")
    gate.wait()
    harness.clock.advance(60)
    snag.wait_for_notice(saying("action_result.unknown", result=saying("execution.timed_out")))
    gate.open()
    late = saying("result_post.late")
    assert f"{late} Restarted web-1." in snag.wait_for_notice(late)
    assert [entry.event for entry in harness.audit()][-2:] == ["unknown", "done"]


@pytest.mark.slow
@pytest.mark.parametrize("ok", [True, False])
@pytest.mark.simulator
def test_the_notices_of_a_long_outage_are_folded(harness, ok):
    harness.start(lambda request: Notice("unused"))
    outage = harness.proxy.fail(Answer(502), method="POST", path="/chat/", times=None)
    for count in range(12):
        harness.bridge.call(
            lambda bridge, text=f"run {count}": bridge.core.store.posts.add(
                harness.room, Send(NoticeContent(text, ok))
            )
        )
        harness.advance_until(
            lambda store: all(post.failures for post in store.posts.waiting_in(harness.room)), step=5
        )
    outage.lift()
    harness.advance_until(lambda store: not store.posts.rooms_waiting(), step=5)
    said = "\n".join(message.text for message in harness.bot_messages())
    assert all(said.count(f"run {count}\n") + said.endswith(f"run {count}") == 1 for count in range(12))
    assert len(harness.bot_messages()) <= 2 * (SHOWN + 1)


@pytest.mark.simulator
def test_a_strangers_refused_decisions_are_audited_only_so_often(harness, ops, monkeypatch):
    monkeypatch.setattr("talkbridge.core.proposals.MOST_AUDITED_REFUSALS", 3)
    harness.start(ops.agent)
    for _ in range(5):
        harness.moe.post(harness.room, "go 7")
        harness.moe.guest(harness.room, "guest").post(harness.room, "go 7")
    harness.wait_until_caught_up()
    assert len(harness.audit(event="refused", proposal=7)) == 6
