"""What a failing network and a failing or unusual server leave behind."""

import pytest

from talkbridge.common.logs import configure_logs
from talkbridge.config import ConfigError
from talkbridge.store.health import Health
from talkbridge.talk.reading.requests import Requests
from talkbridge.testing import MovableClock
from tests.support.doubles.proxy import Answer, Hold, LoseResponse, Reset, Stall
from tests.support.doubles.snag import Snag
from tests.support.ops import Gate
from tests.support.stage import simulated

HTML = Answer(200, "<html>Sign in to the proxy</html>", {"Content-Type": "text/html"})
POLL = "timeout=30"


def skip_back_off(stage, failures=1):
    """Move the clock past the wait that follows a failed post."""
    stage.wait_for_store(
        lambda store: (post := store.posts.next_in(stage.room)) and post.failures >= failures
    )
    stage.clock.advance(3)


@pytest.mark.parametrize("fault", [LoseResponse(), Reset(), Answer(502), Answer(503), HTML], ids=repr)
def test_a_post_that_fails_arrives_once_and_the_handler_runs_once(stage, ops, fault):
    snag = stage.start(ops.agent)
    question = snag.say("warm up")
    snag.hear(question)
    rule = stage.proxy.fail(fault, method="POST")
    question = snag.say("ping")
    rule.wait()
    stage.settle()
    assert (stage.replies_to(question), ops.asked) == (["You said ping"], ["warm up", "ping"])


def test_a_lost_response_is_resolved_by_looking_even_while_the_room_cannot_be_followed(stage):
    gate = Gate()
    stage.config["nextcloud"]["max_long_polls"] = 0
    snag = stage.start(lambda request: gate.pass_through() or "pong")
    question = snag.say("ping")
    gate.wait()
    blocked = stage.proxy.fail(Answer(503), path="lookIntoFuture=1", times=None)
    stage.moe.post(stage.room, "chatter")
    blocked.wait()
    stage.proxy.fail(LoseResponse(), method="POST", path="/chat/")
    gate.open()
    skip_back_off(stage)
    stage.wait_for_store(lambda store: not store.posts.counts()["waiting"])
    assert stage.replies_to(question) == ["pong"]
    assert sum(call.method == "POST" and "/chat/" in call.path for call in stage.proxy.calls) == 1


def test_a_post_that_the_server_stores_after_its_resend_is_taken_back(stage, ops):
    snag = stage.start(ops.agent)
    held = stage.proxy.fail(Hold(), method="POST")
    question = snag.say("ping")
    held.wait()
    stage.bridge.kill()
    stage.start()
    assert snag.hear(question) == "You said ping"
    stage.proxy.fail(Answer(429), method="DELETE")
    held.release()
    stage.moe.wait_for(stage.room, lambda row: row.system == "message_deleted", question.id, timeout=40)
    assert stage.replies_to(question) == ["You said ping"]


def test_a_kill_between_a_post_and_its_answer_doubles_nothing(stage, ops):
    snag = stage.start(ops.agent)
    held = stage.proxy.fail(Hold(), method="POST")
    question = snag.say("ping")
    held.wait()
    stage.bridge.kill()
    held.release()
    snag.hear(question)
    stage.start()
    stage.settle()
    assert (stage.replies_to(question), ops.asked) == (["You said ping"], ["ping"])
    assert not any(row.system == "message_deleted" for row in stage.moe.history(stage.room))


def test_a_post_that_talk_never_takes_does_not_block_its_room(stage, ops):
    snag = stage.start(ops.agent)
    poison = stage.proxy.fail(Answer(500), method="POST", body="poison", times=None)
    snag.say("poison")
    skip_back_off(stage, 1), skip_back_off(stage, 2)
    assert snag.ask("ping") == "You said ping"
    poison.wait(3)
    stage.clock.advance(7 * 24 * 3600)
    stage.wait_for_store(lambda store: store.posts.counts()["abandoned"] == 1)


def test_a_message_that_cannot_be_read_or_handled_is_set_aside(sim, ops, monkeypatch):
    take = Requests.take

    def take_or_break(self, token, room, message, *rest):
        take(self, token, room, message, *rest)
        assert message.raw != "breaks"

    monkeypatch.setattr(Requests, "take", take_or_break)
    snag = sim.start(ops.agent)
    unreadable = sim.simulator.add_message(sim.room, sim.alice.id, "odd", messageParameters=7)
    breaks = snag.say("breaks")
    assert snag.ask("ping") == "You said ping"
    assert sim.wait_for_store(lambda store: store.rooms.messages_set_aside()) == [
        (sim.room, unreadable),
        (sim.room, breaks.id),
    ]
    assert ops.asked == ["ping"]


def test_a_page_too_large_to_read_at_once_is_read_in_small_ones(sim, ops, monkeypatch):
    monkeypatch.setattr("talkbridge.talk.client.ocs._LARGEST_PAGE", 100_000)
    snag = sim.start(ops.agent)
    snag.ask("restart web-1")
    sim.bridge.stop()
    for _ in range(40):
        sim.simulator.add_message(sim.room, sim.moe.id, "x" * 5000)
    sim.start()
    assert snag.approve(1).startswith("Restarted web-1.")


def test_odd_rows_crash_nothing(sim, ops):
    snag = sim.start(ops.agent)
    add = sim.simulator.add_message
    add(sim.room, sim.alice.id, "from the future", messageType="hologram")
    add(sim.room, sim.alice.id, "a bot", actorType="bots")
    add(sim.room, sim.alice.id, "federated", actorType="federated_users")
    add(sim.room, sim.alice.id, "orphan", parent={"id": 1, "deleted": True})
    snag.ask("ping")
    sim.settle()
    assert sorted(ops.asked) == ["orphan", "ping"]


def test_a_reply_to_a_deleted_request_is_dropped_and_counted(stage):
    gate = Gate()
    snag = stage.start(lambda request: gate.pass_through())
    question = snag.say("never mind")
    gate.wait()
    stage.alice.delete(stage.room, question.id)
    gate.open()
    stage.wait_for_store(lambda store: store.posts.counts()["dropped"] == 1)
    assert stage.said() == []


def test_the_result_of_a_deleted_go_is_posted_on_its_own(stage, ops):
    gate = Gate()
    ops.run = gate.pass_through
    snag = stage.start(ops.agent)
    snag.ask("restart web-1")
    go = snag.say("go 1")
    gate.wait()
    stage.alice.delete(stage.room, go.id)
    gate.open()
    assert "Restarted web-1." in snag.wait_for_notice()


def test_a_read_only_room_keeps_its_posts_and_shows_as_unhealthy(stage):
    gate = Gate()
    other = Snag(stage.alice, stage.add_room("other"))
    snag = stage.start(lambda request: gate.pass_through() or "kept" if request.room == "ops" else "pong")
    question = snag.say("ping")
    gate.wait()
    stage.moe.set_read_only(stage.room, True)
    gate.open()
    assert "403" in stage.wait_for_health(lambda health: health.rooms["ops"].error)
    assert other.ask("ping") == "pong"
    stage.moe.set_read_only(stage.room, False)
    assert snag.hear(question) == "kept"
    stage.wait_for_health(lambda health: health.healthy)


def test_a_missing_room_stops_no_other_and_is_read_again_when_it_returns(stage, ops):
    other = Snag(stage.alice, stage.add_room("other"))
    snag = stage.start(ops.agent)
    stage.moe.remove(stage.room, stage.bot)
    assert "404" in stage.wait_for_health(lambda health: health.rooms["ops"].error)
    missed = snag.say("missed")
    assert other.ask("ping") == "You said ping"
    stage.moe.add(stage.room, stage.bot)
    assert snag.hear(missed) == "You said missed"


def test_an_outage_is_logged_without_text_or_secrets_and_loses_nothing(capsys, stage, ops):
    configure_logs()
    snag = stage.start(ops.agent)
    stage.proxy.fail(Answer(503), path="/chat/", method="GET")
    html = stage.proxy.fail(HTML, path="/chat/", method="GET")
    snag.ask("first secret")
    html.wait()
    assert snag.ask("second secret") == "You said second secret"
    logs = capsys.readouterr().err
    assert '"room": "ops", "error": "HTTP 503' in logs
    assert "a proxy or a login page" in logs
    assert "secret" not in logs
    assert stage.bot.app_password not in logs


def test_retry_after_is_obeyed(sim, ops):
    snag = sim.start(ops.agent)
    sim.proxy.fail(Answer(429, headers={"Retry-After": "70"}), method="POST")
    question = snag.say("ping")
    skip_back_off(sim)
    later = snag.say("later")
    sim.wait_for_store(lambda store: store.posts.counts()["waiting"] == 2)
    assert sim.said() == []
    sim.clock.advance(67)
    assert (snag.hear(question), snag.hear(later)) == ("You said ping", "You said later")


def test_a_poll_that_is_never_answered_shows_in_health_and_is_replaced(sim, ops):
    stall = sim.proxy.fail(Stall(), path=POLL)
    snag = sim.start(ops.agent)
    stall.wait()
    question = snag.say("ping")
    sim.clock.advance(66)
    assert "no answer within 65 s" in sim.wait_for_health(lambda health: health.rooms["ops"].error)
    assert snag.hear(question) == "You said ping"
    sim.wait_for_health(lambda health: health.healthy)


def test_empty_polls_are_no_fault_and_are_spaced_out(sim, ops):
    instant = sim.proxy.fail(Answer(304), path=POLL, times=None)
    sim.start(ops.agent)
    instant.wait(3)
    times = [call.time for call in sim.proxy.calls if POLL in call.path]
    assert times[2] - times[0] > 1.5
    assert sim.wait_for_health(lambda health: health).healthy


def test_an_empty_page_moves_the_cursor_to_its_header(sim, ops):
    sim.proxy.fail(Answer(200, '{"ocs": {"data": []}}', {"X-Chat-Last-Given": "150"}), path=POLL)
    sim.start(ops.agent)
    assert sim.proxy.wait_until(lambda: [call for call in sim.proxy.calls if "MessageId=150" in call.path])


def test_a_rejected_cookie_is_dropped_for_the_app_password(sim, ops):
    snag = sim.start(ops.agent)
    snag.ask("one")
    sim.simulator.reject_cookies()
    assert snag.ask("two") == "You said two"


def test_a_refused_password_pauses_every_room_until_a_reload(sim, ops):
    for index in range(12):
        sim.add_room(f"room-{index}")
    snag = sim.start(ops.agent, timeout="1d")  # the clock may jump while the task runs
    sim.simulator.wait_until(lambda: sim.simulator.waiting_polls(sim.bot.id) == 2)
    sim.simulator.set_password(sim.bot.id, "renewed")
    question = snag.say("ping")
    assert "401" in sim.wait_for_health(lambda health: health.error)
    sim.clock.advance(3600)
    sim.wait_for_store(lambda store: Health.load(store).at > sim.clock.now() - 60)
    # Only what can be under way at that moment: a poll, a scan, a read and a post; then one sign-in.
    assert sim.simulator.failed_logins <= 5
    assert sum("cloud/user" in call.path for call in sim.proxy.calls) == 2
    sim.config["nextcloud"]["app_password"] = "renewed"
    assert sim.reload()
    assert snag.hear(question) == "You said ping"


def test_a_refusal_that_arrives_during_the_pause_causes_no_new_sign_in(sim, ops):
    held = sim.proxy.fail(Hold(), path=POLL)
    sim.add_room("second"), sim.add_room("third")
    sim.start(ops.agent)
    held.wait()
    sim.simulator.set_password(sim.bot.id, "renewed")
    sim.wait_for_health(lambda health: health.error)
    held.release()
    sim.wait_for_health(lambda health: any(room.error for room in health.rooms.values()))
    sim.clock.advance(20)
    sim.wait_for_store(lambda store: Health.load(store).at > sim.clock.now() - 10)
    sim.bridge.stop()
    assert sum("cloud/user" in call.path for call in sim.proxy.calls) == 2


def test_a_404_is_checked_against_the_login_as_with_two_factor_accounts(sim, ops):
    snag = sim.start(ops.agent)
    sim.proxy.fail(Answer(404), path="/chat/", times=None)
    sim.proxy.fail(Answer(401), path="cloud/user", times=None)
    snag.say("ping")
    assert "401" in sim.wait_for_health(lambda health: health.error)


def test_the_bridge_starts_and_stays_up_while_the_server_is_down(sim, ops):
    sim.start(ops.agent)
    sim.bridge.stop()
    down = sim.proxy.fail(Answer(503), times=None)
    snag = sim.start()
    assert "503" in sim.wait_for_health(lambda health: health.error)
    down.lift()
    assert snag.ask("ping") == "You said ping"


def test_the_bridge_knows_itself_by_user_id_not_by_login(sim, ops):
    password = sim.simulator.add_user("u-77", login="bot@example.test")
    token = sim.simulator.add_room("ops", [sim.alice.id, "u-77"], token="01234567")
    sim.config["nextcloud"] |= {"user": "bot@example.test", "app_password": password}
    sim.config["rooms"]["ops"]["token"] = token
    sim.start(ops.agent, users="everyone")
    sim.simulator.add_message(token, "u-77", "its own words")
    assert Snag(sim.alice, token).ask("ping") == "You said ping"
    assert ops.asked == ["ping"]
    sim.bridge.stop()
    with pytest.raises(ConfigError, match="u-77 is the bridge's own account"):
        sim.start(users=["u-77"])


@pytest.mark.parametrize("ending", ["/", "/index.php"])
def test_nextcloud_may_live_in_a_folder(tmp_path, ops, ending):
    with simulated(MovableClock(), tmp_path, base_path="/cloud") as stage:
        stage.config["nextcloud"]["url"] = stage.simulator.url + ending
        assert stage.start(ops.agent).ask("ping") == "You said ping"


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_a_server_whose_clock_is_wrong_still_has_fresh_approvals(tmp_path, ops, skew):
    clock = MovableClock()
    with simulated(clock, tmp_path, now=lambda: clock.now() + skew) as stage:
        snag = stage.start(ops.agent)
        snag.ask("restart web-1")
        assert snag.approve(1).startswith("Restarted web-1.")
