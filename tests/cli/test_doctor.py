import os
import socket

import pytest
import respx

from talkbridge.talk.client.models import Room
from talkbridge.talk.setup.suitability import may_react
from tests.support.doubles.proxy import Answer


@pytest.fixture
def doctor(cli):
    """The failures that doctor finds on this stage, as one text."""

    def run(stage, handler="my_agents:ops", source="def ops(request): return 'hi'"):
        (stage.folder / "my_agents.py").write_text(source)
        stage.config["agents"]["ops"]["handler"] = handler
        ran = cli("doctor", "--config", stage.write_config())
        failures = [line for line in ran.out.splitlines() if line.startswith("FAIL")]
        assert ran.code == bool(failures)
        assert stage.bot.app_password not in ran.out + ran.err
        run.out = ran.out
        return "\n".join(failures)

    return run


def test_a_sound_bridge_passes_and_nothing_is_posted(stage, doctor):
    assert doctor(stage) == ""
    assert stage.said() == []


def test_each_rooms_fault_is_named_in_one_run(stage, doctor):
    stage.moe.set_lobby(stage.add_room("lobby"), True)
    stage.moe.set_read_only(stage.add_room("locked"), True)
    stage.moe.set_may_post(stage.add_room("muted"), stage.bot, False)
    stage.moe.remove(stage.add_room("left"), stage.bot)
    hosted = stage.add_room("hosted")
    stage.moe.promote(hosted, stage.bot)
    stage.moe.set_lobby(hosted, True)
    lobby, locked, muted, left = doctor(stage).splitlines()
    assert "room lobby" in lobby
    assert "lobby is on" in lobby
    assert "is locked" in locked
    assert "may not post" in muted
    assert f"add {stage.bot.id} to it" in left
    assert not [call for call in stage.proxy.calls if stage.config["rooms"]["left"]["token"] in call.path]


def test_a_listed_user_fails_only_if_they_can_reach_the_agent_nowhere(sim, doctor):
    sim.moe.remove(sim.add_room("small"), sim.bob)
    assert doctor(sim) == ""
    sim.config["agents"]["ops"]["approvers"] = [sim.alice.id.title()]
    assert doctor(sim) == ""
    sim.config["agents"]["ops"]["approvers"] = [sim.alice.id + "x"]
    assert f"did you mean {sim.alice.id}?" in doctor(sim)


def test_keys_whose_accounts_are_disabled_or_missing_are_noted(stage, doctor):
    stage.config["api"] = {"listen": "127.0.0.1:0"}
    with stage.store() as store:
        for user in (stage.alice.id, stage.bob.id, "nightly-script"):
            store.keys.create(user, user, ["ask"])
    stage.nextcloud.set_enabled(stage.bob, False)
    assert doctor(stage) == ""
    assert f"those of {stage.bob.id} are refused" in doctor.out
    assert "no Nextcloud account has the id nightly-script" in doctor.out


def test_a_wrong_password_is_tried_once(sim, doctor):
    sim.add_room("second")
    sim.config["nextcloud"]["app_password"] = "wrong"
    assert f"sign-in as {sim.bot.login}: HTTP 401" in doctor(sim)
    assert sim.simulator.failed_logins == 1


def test_the_bot_is_known_for_a_user_even_under_another_login_name(sim, doctor):
    password = sim.simulator.add_user("u-77", login="carol@example.test")
    sim.config["nextcloud"] |= {"user": "carol@example.test", "app_password": password}
    sim.config["agents"]["ops"]["users"] = ["u-77"]
    assert "u-77 is the bridge's own account" in doctor(sim)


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
def test_a_server_that_would_not_do_is_explained(sim, doctor, path, answer, reason):
    sim.proxy.fail(answer, path=path)
    assert reason in doctor(sim)


def test_a_clock_that_is_far_off_fails(sim, doctor):
    sim.clock.advance(600)
    assert "s behind the server's" in doctor(sim)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("import no_such_thing", "my_agents.py:1"), ("def ops(): ...", "request"), ("opps = 1", "`opps`")],
)
def test_an_agent_that_cannot_be_loaded_fails(sim, doctor, source, reason):
    assert reason in doctor(sim, source=source)


def test_a_busy_port_and_a_damaged_database_fail(sim, doctor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        sim.config["api"] = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        assert "api.listen" in doctor(sim)
    (sim.folder / "state" / "talkbridge.db").write_text("not a database" * 100)
    assert "damaged" in doctor(sim)


def notes(doctor):
    """Without the one that a machine which cannot confine always gets."""
    return [line for line in doctor.out.splitlines() if line.startswith("note") and " confined: " not in line]


def test_members_who_are_absent_from_some_rooms_make_one_note(sim, doctor):
    for name in ("a", "b", "c", "d"):
        sim.moe.remove(room := sim.add_room(name), sim.bob)
        sim.moe.remove(room, sim.alice)
    assert doctor(sim) == ""
    [note] = notes(doctor)
    assert note.endswith(f"{sim.alice.id} (a, b, c and 1 more), {sim.bob.id} (a, b, c and 1 more)")


def test_groups_are_read_and_one_that_nobody_is_in_is_noted(sim, doctor):
    sim.nextcloud.create_group("IT staff", sim.alice)
    sim.config["agents"]["ops"] |= {"users": ["group:it stuff"], "approvers": ["group:IT staff"]}
    sim.config["agents"]["ops"]["approval_room"] = "ops"
    assert doctor(sim) == ""
    assert [note.partition(" is in ")[2] for note in notes(doctor)] == [
        "it stuff (did you mean IT staff?); check the spelling"
    ]
    sim.nextcloud.remove_from_group("IT staff", sim.alice)
    assert "approval room, ops, has no approver" in doctor(sim)
    sim.proxy.fail(Answer(405), path="/principals/")
    assert "groups: cannot be read" in doctor(sim)


def test_matched_rooms_are_counted_and_only_a_listed_rooms_fault_fails(sim, doctor):
    sim.config["rooms"] |= {name: {"match": name, "agent": "ops"} for name in ("direct", "group")}
    sim.alice.post(sim.alice.direct_chat(sim.bot), "hello")
    sim.new_room()
    sim.moe.set_read_only(sim.new_room(), True)
    sim.simulator.make_federated(sim.new_room())
    sim.simulator.make_federated(sim.add_room("remote"))
    [failure] = doctor(sim).splitlines()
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


def test_a_room_where_an_action_could_not_be_marked_fails(sim, doctor):
    talk = '{"version": "24.0.0", "features": ["chat-v2", "chat-replies", "conversation-v4"]}'
    sim.proxy.fail(
        Answer(200, f'{{"ocs": {{"data": {{"capabilities": {{"spreed": {talk}}}}}}}}}'), path="capabil"
    )
    assert "may not react" in doctor(sim)


def test_an_agents_checkup_runs_in_a_worker_and_its_transcription_is_tried(sim, doctor):
    source = """
import os
from talkbridge import Agent, Finding
async def checkup():
    yield Finding("note", f"parent {os.getppid()}")
ops = Agent(lambda request: "hi", checkup=checkup)
"""
    sim.config["agents"]["ops"]["transcribe"] = {"base_url": "http://127.0.0.1:9/v1", "model": "whisper"}
    with respx.mock() as mock:
        mock.post("http://127.0.0.1:9/v1/audio/transcriptions").respond(json={"text": ""})
        mock.route().pass_through()
        assert doctor(sim, source=source) == ""
    assert notes(doctor) == [f"note  agent ops: parent {os.getpid()}"]
    assert "transcribe: the transcription server cannot be reached" in doctor(sim)


@pytest.mark.parametrize("is_matched", [False, True])
def test_a_room_that_hides_its_members_is_noted_with_the_remedy(sim, doctor, is_matched):
    sim.simulator.hide_members(sim.room)
    if is_matched:
        sim.config["rooms"] = {"all": {"match": "group", "agent": "ops"}}
    assert doctor(sim) == ""
    assert "make the bot account a moderator" in doctor.out
    sim.moe.promote(sim.room, sim.bot)
    assert doctor(sim) == ""
    assert "moderator" not in doctor.out
