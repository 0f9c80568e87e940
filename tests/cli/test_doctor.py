import os
import socket

import pytest
import respx

from talkbridge.talk.client.models import Room
from talkbridge.talk.setup.suitability import may_react
from tests.support.doubles.proxy import Answer
from tests.support.saying import saying


@pytest.fixture
def doctor(cli):
    """The failures that doctor finds on this harness, as one text."""

    def run(harness, handler="my_agents:ops", source="def ops(request): return 'hi'"):
        (harness.folder / "my_agents.py").write_text(source)
        harness.config["agents"]["ops"]["handler"] = handler
        ran = cli("doctor", "--config", harness.write_config())
        failures = [line for line in ran.out.splitlines() if line.startswith("FAIL")]
        assert ran.code == bool(failures)
        assert harness.bot.app_password not in ran.out + ran.err
        run.out = ran.out
        return "\n".join(failures)

    return run


def test_a_sound_bridge_passes_and_nothing_is_posted(harness, doctor):
    assert doctor(harness) == ""
    assert harness.bot_messages() == []


@pytest.mark.slow
def test_each_rooms_fault_is_named_in_one_run(harness, doctor):
    harness.moe.set_lobby(harness.add_room("lobby"), True)
    harness.moe.set_read_only(harness.add_room("locked"), True)
    harness.moe.set_may_post(harness.add_room("muted"), harness.bot, False)
    harness.moe.remove(harness.add_room("left"), harness.bot)
    hosted = harness.add_room("hosted")
    harness.moe.promote(hosted, harness.bot)
    harness.moe.set_lobby(hosted, True)
    lobby, locked, muted, left = doctor(harness).splitlines()
    assert "room lobby" in lobby
    assert "lobby is on" in lobby
    assert "is locked" in locked
    assert "may not post" in muted
    assert f"add {harness.bot.id} to it" in left
    assert not [call for call in harness.proxy.calls if harness.config["rooms"]["left"]["token"] in call.path]


@pytest.mark.slow
@pytest.mark.simulator
def test_a_listed_user_fails_only_if_they_can_reach_the_agent_nowhere(harness, doctor):
    harness.moe.remove(harness.add_room("small"), harness.bob)
    assert doctor(harness) == ""
    harness.config["agents"]["ops"]["approvers"] = [harness.alice.id.title()]
    assert doctor(harness) == ""
    harness.config["agents"]["ops"]["approvers"] = [harness.alice.id + "x"]
    assert f"did you mean {harness.alice.id}?" in doctor(harness)


def test_keys_whose_accounts_are_disabled_or_missing_are_noted(harness, doctor):
    harness.config["api"] = {"listen": "127.0.0.1:0"}
    with harness.store() as store:
        for user in (harness.alice.id, harness.bob.id, "nightly-script"):
            store.keys.create(user, user, ["ask"])
    harness.nextcloud.set_enabled(harness.bob, False)
    assert doctor(harness) == ""
    assert f"those of {harness.bob.id} are refused" in doctor.out
    assert "no Nextcloud account has the id nightly-script" in doctor.out


@pytest.mark.simulator
def test_a_wrong_password_is_tried_once(harness, doctor):
    harness.add_room("second")
    harness.config["nextcloud"]["app_password"] = "wrong"
    assert f"sign-in as {harness.bot.login}: HTTP 401" in doctor(harness)
    assert harness.simulator.failed_logins == 1


@pytest.mark.simulator
def test_the_bot_is_known_for_a_user_even_under_another_login_name(harness, doctor):
    password = harness.simulator.add_user("u-77", login="carol@example.test")
    harness.config["nextcloud"] |= {"user": "carol@example.test", "app_password": password}
    harness.config["agents"]["ops"]["users"] = ["u-77"]
    assert "u-77 is the bridge's own account" in doctor(harness)


@pytest.mark.parametrize(
    ("path", "answer", "reason"),
    [
        ("status.php", Answer(301, headers={"Location": "https://cloud.invalid/"}), "https://cloud.invalid/"),
        ("status.php", Answer(404), "no Nextcloud here"),
        ("status.php", Answer(400), "trusted_domains"),
        ("status.php", Answer(200, "<html>Sign in"), "login page"),
        ("status.php", Answer(200, '{"versionstring": "29", "maintenance": true}'), "maintenance"),
        ("capabilities", Answer(200, '{"ocs": {"data": {"capabilities": {}}}}'), "Talk is not enabled"),
        ("capabilities", Answer(200, '{"ocs": {"data": []}}'), "not Nextcloud's"),
        ("/chat/", Answer(200, '{"ocs": {"data": [{"id": 1}]}}'), "X-Chat-Last-Given"),
    ],
)
@pytest.mark.simulator
def test_a_server_that_would_not_do_is_explained(harness, doctor, path, answer, reason):
    harness.proxy.fail(answer, path=path)
    assert reason in doctor(harness)


@pytest.mark.simulator
def test_a_clock_that_is_far_off_fails(harness, doctor):
    harness.clock.advance(600)
    assert "s behind the server's" in doctor(harness)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("import no_such_thing", "my_agents.py:1"), ("def ops(): ...", "request"), ("opps = 1", "`opps`")],
)
@pytest.mark.simulator
def test_an_agent_that_cannot_be_loaded_fails(harness, doctor, source, reason):
    assert reason in doctor(harness, source=source)


@pytest.mark.simulator
def test_a_busy_port_and_a_damaged_database_fail(harness, doctor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        harness.config["api"] = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        assert "api.listen" in doctor(harness)
    (harness.folder / "state" / "talkbridge.db").write_text("not a database" * 100)
    assert "damaged" in doctor(harness)


def notes(doctor):
    """Without the one that a machine which cannot confine always gets."""
    return [line for line in doctor.out.splitlines() if line.startswith("note") and " confined: " not in line]


@pytest.mark.simulator
def test_members_who_are_absent_from_some_rooms_make_one_note(harness, doctor):
    for name in ("a", "b", "c", "d"):
        harness.moe.remove(room := harness.add_room(name), harness.bob)
        harness.moe.remove(room, harness.alice)
    assert doctor(harness) == ""
    [note] = notes(doctor)
    assert note.endswith(f"{harness.alice.id} (a, b, c and 1 more), {harness.bob.id} (a, b, c and 1 more)")


@pytest.mark.slow
@pytest.mark.simulator
def test_groups_are_read_and_one_that_nobody_is_in_is_noted(harness, doctor):
    harness.nextcloud.create_group("IT staff", harness.alice)
    harness.config["agents"]["ops"] |= {"users": ["group:it stuff"], "approvers": ["group:IT staff"]}
    harness.config["agents"]["ops"]["approval_room"] = "ops"
    assert doctor(harness) == ""
    assert [note.partition(" is in ")[2] for note in notes(doctor)] == [
        "it stuff (did you mean IT staff?); check the spelling"
    ]
    harness.nextcloud.remove_from_group("IT staff", harness.alice)
    assert "approval room, ops, has no approver" in doctor(harness)
    harness.proxy.fail(Answer(405), path="/principals/")
    assert "groups: cannot be read" in doctor(harness)


@pytest.mark.simulator
def test_matched_rooms_are_counted_and_only_a_listed_rooms_fault_fails(harness, doctor):
    harness.config["rooms"] |= {name: {"match": name, "agent": "ops"} for name in ("direct", "group")}
    harness.alice.post(harness.alice.direct_chat(harness.bot), "hello")
    harness.new_room()
    harness.moe.set_read_only(harness.new_room(), True)
    harness.simulator.make_federated(harness.new_room())
    harness.simulator.make_federated(harness.add_room("remote"))
    [failure] = doctor(harness).splitlines()
    assert failure.startswith("FAIL  room remote")
    assert "room direct: matches 1 direct chat so far" in doctor.out
    assert "room group: matches 2 rooms so far" in doctor.out
    assert sorted("another server" in note for note in notes(doctor)) == [False, True]


@pytest.mark.parametrize(
    ("version", "permissions", "allowed"),
    [("22.0.1", 128, True), ("24.0.0", 128, False), ("24.0.0", 384, True)],
)
def test_reacting_has_its_own_permission_from_talk_24(version, permissions, allowed):
    assert may_react(Room(token="a", permissions=permissions), version) is allowed


@pytest.mark.simulator
def test_a_room_where_an_action_could_not_be_marked_fails(harness, doctor):
    talk = '{"version": "24.0.0", "features": ["chat-v2", "chat-replies", "conversation-v4"]}'
    harness.proxy.fail(
        Answer(200, f'{{"ocs": {{"data": {{"capabilities": {{"spreed": {talk}}}}}}}}}'), path="capabil"
    )
    assert "may not react" in doctor(harness)


@pytest.mark.slow
@pytest.mark.simulator
def test_an_agents_checkup_runs_in_a_worker_and_its_transcription_is_tried(harness, doctor):
    source = """
import os
from talkbridge import Agent, Finding
async def checkup():
    yield Finding("note", f"parent {os.getppid()}")
ops = Agent(lambda request: "hi", checkup=checkup)
"""
    harness.config["agents"]["ops"]["transcribe"] = {"base_url": "http://127.0.0.1:9/v1", "model": "whisper"}
    with respx.mock() as mock:
        mock.post("http://127.0.0.1:9/v1/audio/transcriptions").respond(json={"text": ""})
        mock.route().pass_through()
        assert doctor(harness, source=source) == ""
    assert notes(doctor) == [f"note  agent ops: parent {os.getpid()}"]
    assert "transcribe: " + saying("transcription.unreachable") in doctor(harness)


@pytest.mark.slow
@pytest.mark.parametrize("is_matched", [False, True])
@pytest.mark.simulator
def test_a_room_that_hides_its_members_is_noted_with_the_remedy(harness, doctor, is_matched):
    harness.simulator.hide_members(harness.room)
    if is_matched:
        harness.config["rooms"] = {"all": {"match": "group", "agent": "ops"}}
    assert doctor(harness) == ""
    assert "make the bot account a moderator" in doctor.out
    harness.moe.promote(harness.room, harness.bot)
    assert doctor(harness) == ""
    assert "moderator" not in doctor.out


@pytest.mark.simulator
def test_a_commands_rule_is_checked_against_the_lists_and_the_approval_rooms_members(harness, doctor):
    harness.nextcloud.create_group("admins", harness.moe)
    commands = {
        "wipe": {"run": ["true"], "approvers": ["group:admins"]},
        "own": {"run": ["true"], "approve_own": False},
        "plain": {"run": ["true"]},
    }
    harness.agent_config |= {"approval_room": "ops", "options": {"commands": commands}}
    own, wipe = doctor(harness, "talkbridge.agents:runbooks").splitlines()
    assert f"command own can never be approved when {harness.alice.id} asks" in own
    assert "among the members of room ops, command wipe has nobody" in wipe
