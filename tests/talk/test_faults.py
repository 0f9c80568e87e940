"""What a failing network and a failing or unusual server leave behind."""

import pytest

from talkbridge.common.logs import configure_logs
from talkbridge.config import ConfigError
from talkbridge.store.health import Health
from talkbridge.talk.reading.requests import RoomRequests
from talkbridge.testing import MovableClock
from tests.support.doubles.proxy import Answer, Hold, LoseResponse, Reset, Stall
from tests.support.doubles.snag import Snag
from tests.support.harness import simulated
from tests.support.ops import Gate

HTML = Answer(200, "<html>Sign in to the proxy</html>", {"Content-Type": "text/html"})
POLL = "timeout=30"


def skip_back_off(harness, failures=1):
    """Move the clock past the wait that follows a failed post."""
    harness.wait_for_store(
        lambda store: (post := store.posts.next_in(harness.room)) and post.failures >= failures
    )
    harness.clock.advance(3)


@pytest.mark.parametrize("fault", [LoseResponse(), Reset(), Answer(502), Answer(503), HTML], ids=repr)
def test_a_post_that_fails_arrives_once_and_the_handler_runs_once(harness, ops, fault):
    snag = harness.start_with_snag(ops.agent)
    question = snag.say("warm up")
    snag.hear(question)
    rule = harness.proxy.fail(fault, method="POST")
    question = snag.say("ping")
    rule.wait()
    harness.wait_until_caught_up()
    assert (harness.replies_to(question), ops.asked) == (["You said ping"], ["warm up", "ping"])


def test_a_lost_response_is_resolved_by_looking_even_while_the_room_cannot_be_followed(harness):
    gate = Gate()
    harness.config["nextcloud"]["max_long_polls"] = 0
    snag = harness.start_with_snag(gate.then_return("pong"))
    question = snag.say("ping")
    gate.wait()
    blocked = harness.proxy.fail(Answer(503), path="lookIntoFuture=1", times=None)
    harness.moe.post(harness.room, "chatter")
    blocked.wait()
    harness.proxy.fail(LoseResponse(), method="POST", path="/chat/")
    gate.open()
    skip_back_off(harness)
    harness.wait_for_store(lambda store: not store.posts.counts()["waiting"])
    assert harness.replies_to(question) == ["pong"]
    assert sum(call.method == "POST" and "/chat/" in call.path for call in harness.proxy.calls) == 1


def test_a_post_that_the_server_stores_after_its_resend_is_taken_back(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    held = harness.proxy.fail(Hold(), method="POST")
    question = snag.say("ping")
    held.wait()
    harness.bridge.kill()
    harness.start()
    assert snag.hear(question) == "You said ping"
    harness.proxy.fail(Answer(429), method="DELETE")
    held.release()
    harness.moe.wait_for(harness.room, lambda row: row.system == "message_deleted", question.id, timeout=40)
    assert harness.replies_to(question) == ["You said ping"]


def test_a_kill_between_a_post_and_its_answer_doubles_nothing(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    held = harness.proxy.fail(Hold(), method="POST")
    question = snag.say("ping")
    held.wait()
    harness.bridge.kill()
    held.release()
    snag.hear(question)
    harness.start()
    harness.wait_until_caught_up()
    assert (harness.replies_to(question), ops.asked) == (["You said ping"], ["ping"])
    assert not any(row.system == "message_deleted" for row in harness.moe.history(harness.room))


def test_a_post_that_talk_never_takes_does_not_block_its_room(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    poison = harness.proxy.fail(Answer(500), method="POST", body="poison", times=None)
    snag.say("poison")
    skip_back_off(harness, 1), skip_back_off(harness, 2)
    assert snag.ask("ping") == "You said ping"
    poison.wait(3)
    harness.clock.advance(7 * 24 * 3600)
    harness.wait_for_store(lambda store: store.posts.counts()["abandoned"] == 1)


@pytest.mark.simulator
def test_a_message_that_cannot_be_read_or_handled_is_set_aside(harness, ops, monkeypatch):
    take = RoomRequests.take

    def take_or_break(self, token, room, message, *rest):
        take(self, token, room, message, *rest)
        assert message.text != "breaks"

    monkeypatch.setattr(RoomRequests, "take", take_or_break)
    snag = harness.start_with_snag(ops.agent)
    unreadable = harness.simulator.add_message(harness.room, harness.alice.id, "odd", messageParameters=7)
    breaks = snag.say("breaks")
    assert snag.ask("ping") == "You said ping"
    assert harness.wait_for_store(lambda store: store.rooms.messages_set_aside()) == [
        (harness.room, unreadable),
        (harness.room, breaks.id),
    ]
    assert ops.asked == ["ping"]


@pytest.mark.simulator
def test_a_page_too_large_to_read_at_once_is_read_in_small_ones(harness, ops, monkeypatch):
    monkeypatch.setattr("talkbridge.talk.client.ocs._LARGEST_PAGE", 100_000)
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    harness.bridge.stop()
    for _ in range(40):
        harness.simulator.add_message(harness.room, harness.moe.id, "x" * 5000)
    harness.start()
    assert snag.approve(1).startswith("Restarted web-1.")


@pytest.mark.simulator
def test_odd_rows_crash_nothing(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    add = harness.simulator.add_message
    add(harness.room, harness.alice.id, "from the future", messageType="hologram")
    add(harness.room, harness.alice.id, "a bot", actorType="bots")
    add(harness.room, harness.alice.id, "federated", actorType="federated_users")
    add(harness.room, harness.alice.id, "orphan", parent={"id": 1, "deleted": True})
    snag.ask("ping")
    harness.wait_until_caught_up()
    assert sorted(ops.asked) == ["orphan", "ping"]


def test_a_reply_to_a_deleted_request_is_dropped_and_counted(harness):
    gate = Gate()
    snag = harness.start_with_snag(lambda request: gate.pass_through())
    question = snag.say("never mind")
    gate.wait()
    harness.alice.delete(harness.room, question.id)
    gate.open()
    harness.wait_for_store(lambda store: store.posts.counts()["dropped"] == 1)
    assert harness.bot_messages() == []


def test_the_result_of_a_deleted_go_is_posted_on_its_own(harness, ops):
    gate = Gate()
    ops.run = gate.pass_through
    snag = harness.start_with_snag(ops.agent)
    snag.ask("restart web-1")
    go = snag.say("go 1")
    gate.wait()
    harness.alice.delete(harness.room, go.id)
    gate.open()
    assert "Restarted web-1." in snag.wait_for_notice()


def test_a_read_only_room_keeps_its_posts_and_shows_as_unhealthy(harness):
    gate = Gate()
    other = Snag(harness.alice, harness.add_room("other"))
    held = gate.then_return("kept")
    snag = harness.start_with_snag(lambda request: held(request) if request.room == "ops" else "pong")
    question = snag.say("ping")
    gate.wait()
    harness.moe.set_read_only(harness.room, True)
    gate.open()
    assert "403" in harness.wait_for_health(lambda health: health.rooms["ops"].error)
    assert other.ask("ping") == "pong"
    harness.moe.set_read_only(harness.room, False)
    assert snag.hear(question) == "kept"
    harness.wait_for_health(lambda health: health.healthy)


def test_a_missing_room_stops_no_other_and_is_read_again_when_it_returns(harness, ops):
    other = Snag(harness.alice, harness.add_room("other"))
    snag = harness.start_with_snag(ops.agent)
    harness.moe.remove(harness.room, harness.bot)
    assert "404" in harness.wait_for_health(lambda health: health.rooms["ops"].error)
    missed = snag.say("missed")
    assert other.ask("ping") == "You said ping"
    harness.moe.add(harness.room, harness.bot)
    assert snag.hear(missed) == "You said missed"


def test_an_outage_is_logged_without_text_or_secrets_and_loses_nothing(capsys, harness, ops):
    configure_logs()
    snag = harness.start_with_snag(ops.agent)
    harness.proxy.fail(Answer(503), path="/chat/", method="GET")
    html = harness.proxy.fail(HTML, path="/chat/", method="GET")
    snag.ask("first secret")
    html.wait()
    assert snag.ask("second secret") == "You said second secret"
    logs = capsys.readouterr().err
    assert '"room": "ops", "error": "HTTP 503' in logs
    assert "a proxy or a login page" in logs
    assert "secret" not in logs
    assert harness.bot.app_password not in logs


@pytest.mark.simulator
def test_retry_after_is_obeyed(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    harness.proxy.fail(Answer(429, headers={"Retry-After": "70"}), method="POST")
    question = snag.say("ping")
    skip_back_off(harness)
    later = snag.say("later")
    harness.wait_for_store(lambda store: store.posts.counts()["waiting"] == 2)
    assert harness.bot_messages() == []
    harness.clock.advance(67)
    assert (snag.hear(question), snag.hear(later)) == ("You said ping", "You said later")


@pytest.mark.simulator
def test_a_poll_that_is_never_answered_shows_in_health_and_is_replaced(harness, ops):
    stall = harness.proxy.fail(Stall(), path=POLL)
    snag = harness.start_with_snag(ops.agent)
    stall.wait()
    question = snag.say("ping")
    harness.clock.advance(66)
    assert "no answer within 65 s" in harness.wait_for_health(lambda health: health.rooms["ops"].error)
    assert snag.hear(question) == "You said ping"
    harness.wait_for_health(lambda health: health.healthy)


@pytest.mark.simulator
def test_empty_polls_are_no_fault_and_are_spaced_out(harness, ops):
    instant = harness.proxy.fail(Answer(304), path=POLL, times=None)
    harness.start(ops.agent)
    instant.wait(3)
    times = [call.time for call in harness.proxy.calls if POLL in call.path]
    assert times[2] - times[0] > 1.5
    assert harness.wait_for_health(lambda health: health).healthy


@pytest.mark.simulator
def test_an_empty_page_moves_the_cursor_to_its_header(harness, ops):
    harness.proxy.fail(Answer(200, '{"ocs": {"data": []}}', {"X-Chat-Last-Given": "150"}), path=POLL)
    harness.start(ops.agent)
    assert harness.proxy.wait_until(
        lambda: [call for call in harness.proxy.calls if "MessageId=150" in call.path]
    )


@pytest.mark.simulator
def test_a_rejected_cookie_is_dropped_for_the_app_password(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    snag.ask("one")
    harness.simulator.reject_cookies()
    assert snag.ask("two") == "You said two"


@pytest.mark.simulator
def test_a_refused_password_pauses_every_room_until_a_reload(harness, ops):
    for index in range(12):
        harness.add_room(f"room-{index}")
    snag = harness.start_with_snag(ops.agent, timeout="1d")  # the clock may jump while the task runs
    harness.simulator.wait_until(lambda: harness.simulator.waiting_polls(harness.bot.id) == 2)
    harness.simulator.set_password(harness.bot.id, "renewed")
    question = snag.say("ping")
    assert "401" in harness.wait_for_health(lambda health: health.error)
    harness.clock.advance(3600)
    harness.wait_for_store(lambda store: Health.load(store).at > harness.clock.now() - 60)
    # Only what can be under way at that moment: a poll, a scan, a read and a post; then one sign-in.
    assert harness.simulator.failed_logins <= 5
    assert sum("cloud/user" in call.path for call in harness.proxy.calls) == 2
    harness.config["nextcloud"]["app_password"] = "renewed"
    assert harness.reload()
    assert snag.hear(question) == "You said ping"


@pytest.mark.simulator
def test_a_refusal_that_arrives_during_the_pause_causes_no_new_sign_in(harness, ops):
    held = harness.proxy.fail(Hold(), path=POLL)
    harness.add_room("second"), harness.add_room("third")
    harness.start(ops.agent)
    held.wait()
    harness.simulator.set_password(harness.bot.id, "renewed")
    harness.wait_for_health(lambda health: health.error)
    held.release()
    harness.wait_for_health(lambda health: any(room.error for room in health.rooms.values()))
    harness.clock.advance(20)
    harness.wait_for_store(lambda store: Health.load(store).at > harness.clock.now() - 10)
    harness.bridge.stop()
    assert sum("cloud/user" in call.path for call in harness.proxy.calls) == 2


@pytest.mark.simulator
def test_a_404_is_checked_against_the_login_as_with_two_factor_accounts(harness, ops):
    snag = harness.start_with_snag(ops.agent)
    harness.proxy.fail(Answer(404), path="/chat/", times=None)
    harness.proxy.fail(Answer(401), path="cloud/user", times=None)
    snag.say("ping")
    assert "401" in harness.wait_for_health(lambda health: health.error)


@pytest.mark.simulator
def test_the_bridge_starts_and_stays_up_while_the_server_is_down(harness, ops):
    harness.start(ops.agent)
    harness.bridge.stop()
    down = harness.proxy.fail(Answer(503), times=None)
    snag = harness.start_with_snag()
    assert "503" in harness.wait_for_health(lambda health: health.error)
    down.lift()
    assert snag.ask("ping") == "You said ping"


@pytest.mark.simulator
def test_the_bridge_knows_itself_by_user_id_not_by_login(harness, ops):
    password = harness.simulator.add_user("u-77", login="bot@example.test")
    token = harness.simulator.add_room("ops", [harness.alice.id, "u-77"], token="01234567")
    harness.config["nextcloud"] |= {"user": "bot@example.test", "app_password": password}
    harness.config["rooms"]["ops"]["token"] = token
    harness.start(ops.agent, users="everyone")
    harness.simulator.add_message(token, "u-77", "its own words")
    assert Snag(harness.alice, token).ask("ping") == "You said ping"
    assert ops.asked == ["ping"]
    harness.bridge.stop()
    with pytest.raises(ConfigError, match="u-77 is the bridge's own account"):
        harness.start(users=["u-77"])


@pytest.mark.parametrize("ending", ["/", "/index.php"])
def test_nextcloud_may_live_in_a_folder(tmp_path, ops, ending):
    with simulated(MovableClock(), tmp_path, base_path="/cloud") as harness:
        harness.config["nextcloud"]["url"] = harness.simulator.url + ending
        assert harness.start_with_snag(ops.agent).ask("ping") == "You said ping"


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_a_server_whose_clock_is_wrong_still_has_fresh_approvals(tmp_path, ops, skew):
    clock = MovableClock()
    with simulated(clock, tmp_path, now=lambda: clock.now() + skew) as harness:
        snag = harness.start_with_snag(ops.agent)
        snag.ask("restart web-1")
        assert snag.approve(1).startswith("Restarted web-1.")
