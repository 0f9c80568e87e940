"""What a kill, a stop, downtime or a restored backup leaves behind."""

import shutil

import pytest

from talkbridge import Agent
from talkbridge.store import StoreError
from talkbridge.testing import MovableClock
from tests.support.harness import simulated
from tests.support.ops import TITLE, Gate
from tests.support.saying import failure, not_run, saying


@pytest.mark.slow
@pytest.mark.simulator
def test_a_first_start_runs_nothing_and_a_later_one_runs_the_whole_backlog_in_order(harness, ops):
    for index in range(250):
        harness.simulator.add_message(harness.room, harness.alice.id, "go 12" if index == 200 else "history")
    harness.start(ops.agent, concurrency=1)
    harness.bridge.stop()
    backlog = [f"message {index}" for index in range(250)]
    ids = [harness.simulator.add_message(harness.room, harness.alice.id, text) for text in backlog]
    harness.start()
    harness.wait_for_message("You said message 249", timeout=60)
    assert ops.asked == backlog
    assert [reply.parent_id for reply in harness.bot_messages()] == ids


@pytest.mark.simulator
def test_requests_older_than_a_day_get_one_reply_between_them(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    harness.bridge.stop()
    old = [snag.say("old") for _ in range(3)]
    harness.clock.advance(25 * 3600)
    harness.start()
    assert snag.hear(old[-1]).startswith(saying("skipped.too_old", count=3))
    assert snag.ask("new") == "You said new"
    assert (ops.asked, len(harness.bot_messages())) == (["new"], 2)


def test_a_kill_inside_a_handler_is_owned_up_to_and_what_waited_still_runs(harness):
    gate, asked = Gate(), []

    def handler(request):
        asked.append(request.text)
        return gate.pass_through() if request.text == "first" else "answered"

    snag = harness.start_with_snag(handler, concurrency=1)
    first, second = snag.say("first"), snag.say("second")
    gate.wait()
    harness.wait_for_store(lambda store: store.tasks.count("waiting"))
    harness.bridge.kill()
    harness.start()
    assert snag.hear(first).startswith(failure(saying("task.interrupted")))
    assert (snag.hear(second), asked) == ("answered", ["first", "second"])
    gate.open()


@pytest.mark.parametrize(("kills", "heard"), [(2, "answered"), (3, failure(saying("task.interrupted")))])
@pytest.mark.simulator
def test_a_repeatable_handler_runs_again_a_bounded_number_of_times(harness, kills, heard):
    gates = [Gate() for _ in range(kills)]
    ahead = list(gates)
    snag = harness.start_with_snag(
        Agent(lambda _: ahead.pop(0).pass_through() if ahead else "answered", repeatable=True)
    )
    question = snag.say("ping")
    for gate in gates:
        gate.wait()
        harness.bridge.kill()
        gate.open()
        harness.start()
    assert snag.hear(question).startswith(heard)


def test_a_proposal_survives_a_kill_and_the_next_number_is_higher(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.bridge.kill()
    harness.start()
    assert snag.approve(1).startswith("Restarted web-1.")
    snag.ask("restart web-1")
    assert (snag.wait_for_proposal().number, ops.ran) == (2, ["web-1"])


def approve_and_kill_inside(method, harness, ops):
    gate, before = Gate(), getattr(ops, method)
    setattr(ops, method, gate.pass_through)
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    snag.say("go 1")
    gate.wait()
    harness.bridge.kill()
    setattr(ops, method, before)
    gate.open()
    return snag


@pytest.mark.parametrize(("down_for", "state", "ran"), [(60, "done", ["web-1"]), (602, "stale", [])])
@pytest.mark.simulator
def test_killed_between_approved_and_running_it_runs_only_while_the_approval_is_fresh(
    harness, ops, down_for, state, ran
):
    approve_and_kill_inside("check", harness, ops)
    harness.clock.advance(down_for)
    harness.start()
    harness.wait_for_message(f"1: {state}")
    assert ops.ran == ran


def test_a_deny_sent_while_the_bridge_was_down_stops_an_approved_action(harness, ops):
    snag = approve_and_kill_inside("check", harness, ops)
    snag.say("deny 1")
    harness.start()
    harness.wait_for_message("1: denied")
    harness.wait_until_caught_up()
    assert ops.ran == []


def test_a_deny_that_arrives_during_the_check_stops_the_action(harness, ops):
    gate = Gate()
    ops.check = gate.then_return(True)
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    go = snag.say("go 1")
    gate.wait()
    snag.ask("deny 1")
    gate.open()
    harness.bridge.stop()
    denied = not_run(saying("closure.denied", who=harness.alice.id))
    assert (snag.hear(go), harness.proposal_state(1), ops.ran) == (denied, "denied", [])


@pytest.mark.parametrize(
    ("verified", "found"), [(True, "execution.check_passed"), (False, "execution.check_failed")]
)
@pytest.mark.simulator
def test_killed_inside_an_action_it_never_runs_again(harness, ops, verified, found):
    snag = approve_and_kill_inside("run", harness, ops)
    ops.verify = lambda: verified
    harness.clock.advance(60)
    harness.start()
    result = saying("action_result.unknown", result=saying("execution.interrupted"))
    check = saying(found, verification="health check green")
    assert snag.wait_for_notice() == f"Done: failed - {TITLE} - {result} {check}"
    assert (harness.proposal_state(1), ops.ran) == ("unknown", ["web-1"])


def test_an_action_whose_text_has_changed_since_it_was_shown_does_not_run(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    ops.actions["restart"].summary = "reboot the host"
    assert snag.approve(1) == not_run(saying("job.code_changed"))
    assert ops.ran == []


def test_a_stop_lets_running_work_finish_and_leaves_new_work_for_the_next_start(harness):
    gate = Gate()
    snag = harness.start_with_snag(gate.before(lambda request: request.text))
    running = snag.say("running")
    gate.wait()
    harness.bridge.stop(wait=False)
    later = snag.say("later")
    gate.open()
    harness.bridge.join()
    assert (harness.replies_to(running), harness.replies_to(later)) == (["running"], [])
    harness.start()
    assert snag.hear(later) == "later"


@pytest.mark.simulator
def test_a_stop_waits_only_so_long(harness):
    gate = Gate()
    snag = harness.start_with_snag(lambda request: gate.pass_through())
    question = snag.say("hang")
    gate.wait()
    harness.bridge.stop(wait=False)
    harness.bridge.wait_until(lambda bridge: bridge.core.tasks._draining)
    harness.clock.advance(26)
    harness.bridge.join()
    harness.start()
    assert snag.hear(question).startswith(failure(saying("task.interrupted")))
    gate.open()


def test_setting_the_clock_back_stalls_nothing(tmp_path, ops):
    with simulated(MovableClock(), tmp_path) as harness:
        harness.config["nextcloud"]["max_long_polls"] = 0
        snag = harness.start_with_snag(ops.agent)
        snag.ask("before")
        harness.clock.set_back(3600)
        assert snag.ask("after") == "You said after"


@pytest.mark.simulator
def test_a_full_disk_stops_the_bridge_and_the_cursor_passes_nothing(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    harness.bridge.call(lambda bridge: bridge.core.store.database.run("PRAGMA max_page_count = 1"))
    question = snag.say("x" * 20_000)
    with pytest.raises(StoreError, match="disk is full; free some disk space"):
        harness.bridge.join()
    harness.start()
    assert snag.hear(question).startswith("You said xxx")
    assert len(ops.asked) == 1


@pytest.mark.simulator
def test_a_second_bridge_on_the_same_state_is_refused(harness, ops):
    harness.start(ops.agent)
    with pytest.raises(StoreError, match="another talkbridge is using"):
        harness.start()


@pytest.mark.simulator
def test_requests_are_found_after_nextcloud_is_restored_from_a_backup(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.wait_until_caught_up()
    harness.bridge.stop()
    with harness.store() as store:  # the bridge had read 50 rows that the backup lacks
        room = store.rooms.get(harness.room)
        store.rooms.move_cursor(
            harness.room, start=room.cursor, end=room.cursor + 50, newest_at=int(harness.clock.now())
        )
        for lost in range(room.cursor + 1, room.cursor + 51):
            store.rooms.see(harness.room, lost)
    harness.clock.advance(3600)
    question = snag.say("ping")
    harness.start()
    harness.clock.advance(30)
    assert snag.hear(question) == "You said ping"
    assert (harness.proposal_state(1), ops.asked) == ("withdrawn", ["restart web-1", "ping"])


def test_state_restored_from_a_backup_does_not_run_an_action_again(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.bridge.stop()
    shutil.copytree(harness.folder / "state", harness.folder / "backup")
    harness.start()
    snag.approve(1)
    harness.bridge.stop()
    shutil.rmtree(harness.folder / "state")
    shutil.move(harness.folder / "backup", harness.folder / "state")
    harness.start()
    harness.wait_until_caught_up()
    assert (harness.proposal_state(1), ops.ran) == ("unknown", ["web-1"])
