"""Proposals and `go N`: what runs, what is refused, and what Snag hears of it."""

import asyncio

import pytest

from talkbridge import Failed
from tests.support.doubles.proxy import Hold
from tests.support.doubles.snag import Snag
from tests.support.ops import DONE, TITLE, Gate
from tests.support.saying import failure, not_run, saying, snag_refusal, starts


@pytest.fixture
def snag(harness, ops):
    """Proposal 1 is open."""
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    snag.wait_for_proposal()
    return snag


def fail(text):
    raise Failed(text)


class NeitherTrueNorFalse:
    def __bool__(self):
        raise ValueError("ambiguous, like an array")


def test_a_proposal_is_approved_run_once_verified_and_closed(harness, ops, snag):
    assert harness.wait_for_message("1: ").text == (
        "1: restart the web container for web-1 - health check failing for 10 minutes. "
        "Verify: health check green. Reply go 1"
    )
    assert ops.ran == []
    assert snag.approve(1) == DONE
    assert snag.approve(1) == snag_refusal("refusal.decided")
    assert ops.ran == ["web-1"]
    outcome = harness.wait_for_message("1: done")
    assert (outcome.silent, outcome.parent_id) == (True, None)
    assert snag.proposals() == {}
    assert [(entry.event, entry.user, entry.channel) for entry in harness.audit()] == [
        (event, harness.alice.id, "talk") for event in ("proposed", "approved", "running", "done", "refused")
    ]


@pytest.mark.parametrize(
    "typed", ["Go 1", "go 1.", "  GO   1 ", "go\u00a01!", "@{bot} go 1", "@{bot}, go #1"]
)
def test_typed_forms_count(harness, snag, typed):
    assert snag.ask(typed.format(bot=harness.bot.id)) == DONE


def test_other_words_approve_nothing(harness, ops, snag):
    assert snag.ask("yes") == "Not run: To approve it, send only: go 1"
    assert snag.ask("ok") == "You said ok"
    assert snag.ask("go 5 miles north") == "You said go 5 miles north"
    assert snag.ask("go 1 later") == "Not run: To approve it, send only: go 1"
    assert snag.ask("go 11") == snag_refusal("refusal.unknown")
    assert (harness.proposal_state(1), ops.ran) == ("pending", [])


def test_only_an_approver_in_the_same_room_can_approve(harness, ops):
    elsewhere = harness.add_room("elsewhere")
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    guest = harness.moe.guest(harness.room, harness.alice.id).post(harness.room, "go 1")
    unlisted = harness.moe.post(harness.room, "go 1")
    assert Snag(harness.bob, harness.room).approve(1) == snag_refusal("refusal.not_approver")
    assert Snag(harness.alice, elsewhere).approve(1) == snag_refusal("refusal.unknown")
    assert ops.ran == []
    assert harness.replies_to(guest) == harness.replies_to(unlisted) == []
    refused = [entry.user for entry in harness.audit(event="refused")]
    assert refused == [f"guests/{guest.actor_id}", harness.moe.id, harness.bob.id, harness.alice.id]


def test_a_room_can_narrow_the_approvers(harness, ops):
    harness.config["rooms"]["ops"]["approvers"] = []
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    assert snag.approve(1) == snag_refusal("refusal.not_approver")


@pytest.mark.parametrize("while_down", [False, True])
def test_a_moderator_cannot_edit_an_approvers_words_into_a_go(harness, ops, snag, while_down):
    if while_down:
        harness.bridge.stop()
    hello = snag.say("hello")
    if not while_down:
        snag.hear(hello)
    harness.moe.edit(harness.room, hello.id, "go 1")
    if while_down:
        harness.start()
    harness.wait_until_caught_up()
    assert ops.ran == []
    assert harness.replies_to(hello).count(snag_refusal("objection.edited")) == 1


def test_a_go_that_was_sent_before_its_proposal_is_refused(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    posting = harness.proxy.fail(Hold(), method="POST", body="Reply go 1")
    snag.say("restart web-1")
    posting.wait()
    go = snag.say("go 1")
    harness.wait_until_read(go)
    posting.release()
    assert saying("objection.before_proposal") in snag.hear(go)
    assert (harness.proposal_state(1), ops.ran) == ("pending", [])


def test_a_caption_is_not_an_approval(harness, ops, snag):
    shared = harness.alice.share_file(harness.room, "x.txt", b"x", caption="go 1")
    assert snag.hear(shared) == snag_refusal("objection.caption")
    assert ops.ran == []


def test_deny_closes_the_proposal(harness, ops, snag):
    assert Snag(harness.bob, harness.room).ask("deny 1") == "Not denied: " + saying("refusal.not_approver")
    assert snag.ask("deny 1") == f"Denied: {TITLE}."
    assert snag.approve(1) == snag_refusal("refusal.decided")
    assert (snag.proposals(), ops.ran) == ({}, [])


def test_a_proposal_expires(harness, ops, snag):
    harness.wait_until_caught_up()
    harness.clock.advance(24 * 3600)
    harness.wait_for_message("1: expired")
    assert snag.approve(1) == snag_refusal("refusal.expired")
    assert (snag.proposals(), ops.ran) == ({}, [])


@pytest.mark.parametrize(
    ("method", "behaviour", "heard", "state"),
    [
        ("check", lambda: False, not_run(saying("closure.check_failed")), "stale"),
        ("check", lambda: fail("web-1 has recovered."), not_run("web-1 has recovered."), "stale"),
        ("check", lambda: 1 / 0, not_run(saying("job.raised", who=saying("code.action_check"))), "stale"),
        (
            "run",
            lambda: fail("Docker is down."),
            saying("action_result.failed", result="Docker is down."),
            "failed",
        ),
        (
            "verify",
            NeitherTrueNorFalse,
            saying("action_result.failed", result=saying("execution.ran_unverified")),
            "failed",
        ),
        ("check", lambda: None, not_run(saying("job.not_a_verdict", method="check", kind="None")), "stale"),
        (
            "run",
            lambda: exit(1),
            saying("action_result.failed", result=saying("job.raised", who=saying("code.action_run"))),
            "failed",
        ),
        (
            "verify",
            lambda: False,
            saying(
                "action_result.failed",
                result=saying("execution.ran_failed_check", verification="health check green"),
            ),
            "failed",
        ),
        (
            "verify",
            lambda: fail("No probe."),
            saying("action_result.failed", result=saying("execution.ran_unverified", reason="No probe.")),
            "failed",
        ),
    ],
)
def test_bad_news_leads_the_reply(harness, ops, snag, method, behaviour, heard, state):
    setattr(ops, method, behaviour)
    assert starts(snag.approve(1), heard)
    harness.wait_for_message(f"1: {state}")
    assert len(ops.ran) == (method != "check")


def test_a_slow_action_is_confirmed_and_then_reported_in_a_notice(harness, ops, snag):
    gate = Gate()
    ops.run = gate.pass_through
    go = snag.say("go 1")
    gate.wait()
    harness.clock.advance(16)
    assert harness.wait_for_message("Approved, running").reference.startswith("agent-confirm:")
    gate.open()
    assert snag.wait_for_notice() == f"Done: restart the web container for web-1 - {DONE}"
    assert snag.hear(go, timeout=0) is None


def test_a_decision_does_not_queue_behind_tasks(harness, ops):
    gate = Gate()

    def handler(request):
        yield from ops.handle(request)
        gate.pass_through()

    snag = harness.start_with_snag(type(ops.agent)(handler, actions=ops.agent.actions), concurrency=1)
    snag.say("restart web-1"), snag.say("waiting")
    assert snag.approve(snag.wait_for_proposal().number) == DONE
    gate.open()


def test_a_destructive_action_needs_its_phrase_in_a_reply_to_its_card(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    question = snag.say("wipe web-1")
    card = harness.wait_for_message(
        "Proposal 1 (destructive): " + saying("terms.with_target", summary="wipe the cache", target="web-1")
    )
    assert card.reference.startswith("agent-card:")
    assert (card.parent_id, snag.proposals()) == (None, {})
    for text, parent in [
        ("go 1", None),
        ("go 1 wipe it", None),
        ("go 1", card.id),
        ("go 1 wipe it", question.id),
    ]:
        refusal = snag.hear(harness.alice.post(harness.room, text, reply_to=parent))
        assert refusal == "Not run: That one needs a reply to its card, saying: go 1 wipe it"
    assert ops.ran == []
    assert snag.hear(harness.alice.post(harness.room, "Go 1, wipe it.", reply_to=card.id)) == DONE


def test_a_proposal_that_would_not_read_back_becomes_a_card(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web 1")
    card = harness.wait_for_message(
        "Proposal 1 (routine): "
        + saying("terms.with_target", summary="restart the web container", target="web 1")
    )
    assert snag.approve(1).startswith("Not run")
    assert snag.hear(harness.alice.post(harness.room, "go 1 confirm", reply_to=card.id)).startswith(
        "Restarted"
    )


def test_a_user_with_a_phone_needs_face_id_for_a_destructive_action(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    harness.bridge.call(lambda bridge: bridge.core.store.proposals.claim(harness.alice.id))
    snag.ask("wipe web-1")
    go = harness.alice.post(harness.room, "go 1 wipe it", reply_to=harness.wait_for_message("Proposal 1").id)
    assert snag.hear(go) == snag_refusal("refusal.face_id")


def test_an_equal_action_reuses_the_open_proposal(harness, snag):
    snag.ask("restart web-1"), snag.ask("restart web-2")
    assert {number: spoken.target for number, spoken in snag.proposals().items()} == {1: "web-1", 2: "web-2"}


def test_two_gos_together_run_one_action_once(harness, ops, snag):
    snag.ask("restart web-2")
    first, second = snag.say("go 2"), snag.say("go 2")
    assert snag.hear(first).startswith("Restarted web-2")
    assert snag.hear(second) == snag_refusal("refusal.decided")
    assert (ops.ran, list(snag.proposals())) == (["web-2"], [1])


def test_numbers_that_the_room_has_shown_are_skipped(harness, ops):
    harness.alice.post(harness.room, "go 1")
    harness.moe.post(harness.room, "2: say hello for web-1 - harmless. Verify: none. Reply go 2")
    snag = harness.start_with_snag(ops.agent)
    snag.approve(3), snag.approve(999999)
    snag.ask("restart web-1")
    assert snag.wait_for_proposal().number == 4


@pytest.mark.parametrize("deed", ["edited", "deleted", "posted a look-alike", "edited in a look-alike"])
@pytest.mark.parametrize("while_down", [False, True])
def test_a_proposal_that_someone_tampers_with_is_withdrawn(harness, ops, snag, deed, while_down):
    harmless = "1: say hello for web-1 - harmless. Verify: none. Reply go 1"
    copy, chatter = snag.wait_for_proposal().message_id, harness.moe.post(harness.room, "morning")
    if while_down:
        harness.bridge.stop()
    match deed:
        case "edited":
            harness.moe.edit(harness.room, copy, harmless)
        case "deleted":
            harness.moe.delete(harness.room, copy)
        case "posted a look-alike":
            harness.moe.post(harness.room, harmless)
        case _:
            harness.moe.edit(harness.room, chatter.id, harmless)
    go = snag.say("go 1")
    if while_down:
        harness.start()
    assert snag.hear(go) == snag_refusal("refusal.withdrawn")
    assert harness.moe.id in harness.wait_for_message("1: withdrawn").text
    assert (snag.proposals(), ops.ran) == ({}, [])


@pytest.mark.simulator
def test_an_edit_that_left_no_row_is_found_by_reading_the_proposal_again(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.wait_until_caught_up()
    harness.bridge.stop()
    harness.moe.edit(harness.room, snag.wait_for_proposal().message_id, "hello")
    with harness.store() as store:  # as if the cursor had gone past the row that tells of the edit
        store.rooms.see(harness.room, harness.moe.history(harness.room)[-1].id)
    harness.start()
    assert snag.approve(1) == snag_refusal("refusal.withdrawn")


@pytest.mark.simulator
def test_a_later_deny_in_the_backlog_wins_even_pages_later(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.bridge.stop()
    go = snag.say("go 1")
    for _ in range(450):
        harness.simulator.add_message(harness.room, harness.moe.id, "chatter")
    snag.say("deny 1")
    harness.start()
    assert snag.hear(go) == snag_refusal("refusal.decided")
    assert (harness.proposal_state(1), ops.ran) == ("denied", [])


@pytest.mark.parametrize(("edited", "state"), [(False, "denied"), (True, "withdrawn")])
def test_a_later_deny_wins_with_words_after_it_or_when_edited(harness, ops, snag, edited, state):
    harness.bridge.stop()
    go, deny = snag.say("go 1"), snag.say("deny 1 wrong host")
    if edited:
        harness.moe.edit(harness.room, deny.id, "deny 1.")
    harness.start()
    assert snag.hear(go).startswith("Not run")
    assert (harness.proposal_state(1), ops.ran) == (state, [])


def test_another_room_that_asks_for_a_running_action_gets_a_proposal_of_its_own(harness, ops):
    gate = Gate()
    ops.run = gate.pass_through
    other = Snag(harness.alice, harness.add_room("other"))
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1"), snag.say("go 1")
    gate.wait()
    other.ask("restart web-1")
    gate.open()
    assert (other.wait_for_proposal().number, ops.ran) == (2, ["web-1"])


@pytest.mark.simulator
def test_a_go_from_over_ten_minutes_ago_is_refused_and_the_proposal_shown_again(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.bridge.stop()
    go = snag.say("go 1")
    harness.clock.advance(602)
    harness.start()
    assert snag.hear(go) == snag_refusal("refusal.late")
    assert snag.wait_for_proposal().message_id > go.id
    assert ops.ran == []


@pytest.mark.parametrize("closing", ["go 1", "1: never mind"])
def test_a_proposal_that_snag_would_think_closed_is_posted_again(harness, snag, closing):
    closed = harness.moe.post(harness.room, closing)
    assert snag.wait_for_proposal().message_id > closed.id
    assert snag.approve(1) == DONE


def test_reposts_after_the_first_are_paced(harness, snag):
    harness.moe.post(harness.room, "go 1")
    snag.wait_for_proposal()
    harness.moe.post(harness.room, "go 1")
    harness.wait_until_caught_up()
    assert snag.proposals() == {}
    harness.clock.advance(61)
    assert snag.wait_for_proposal().number == 1


@pytest.mark.simulator
def test_a_proposal_is_posted_again_before_it_leaves_snags_window(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    first = snag.wait_for_proposal().message_id
    for _ in range(92):
        harness.simulator.add_message(harness.room, harness.moe.id, "chatter")
    harness.wait_for_message("1: restart", after=first)
    harness.wait_until_caught_up()
    assert sum(message.text.startswith("1: restart") for message in harness.bot_messages()) == 2


@pytest.mark.parametrize("is_async", [False, True])
def test_two_actions_on_one_target_never_overlap_even_after_a_timeout(harness, ops, snag, is_async):
    gate, action = Gate(), ops.actions["restart"]
    ops.run, run = gate.pass_through, action.run
    if is_async:
        action.run = lambda self: asyncio.to_thread(run, self)
    snag.say("go 1")
    gate.wait()
    harness.clock.advance(60)
    notice = snag.wait_for_notice(saying("action_result.unknown", result=saying("execution.timed_out")))
    assert notice.endswith(
        saying("execution.timed_out")
        + " "
        + saying("execution.check_passed", verification="health check green")
    )
    snag.ask("restart web-1")
    go = snag.say("go 2")
    harness.wait_for_store(lambda store: store.proposals.get(2).state == "approved")
    harness.clock.advance(5)
    harness.wait_for_message("Approved, running", after=go.id)
    assert (harness.proposal_state(2), ops.ran) == ("approved", ["web-1"])
    gate.open()
    harness.wait_for_message("2: done")


def test_past_the_limit_of_open_proposals_the_task_fails(harness, snag, monkeypatch):
    monkeypatch.setattr("talkbridge.core.proposing.MOST_OPEN", 1)
    assert snag.ask("restart web-2").startswith(failure(saying("task.own_proposals_open", count=1)))
