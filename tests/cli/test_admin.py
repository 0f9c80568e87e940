"""status, notify and audit."""

import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import pytest

import talkbridge
from talkbridge.cli.audit import Event
from talkbridge.cli.notify import LARGEST_NOTICE
from talkbridge.cli.status import STUCK_AFTER
from talkbridge.common.clock import DAY
from talkbridge.config import ConfigError
from talkbridge.sdk.request import Ending
from talkbridge.store.folder import exclusive
from talkbridge.store.health import Health, RoomHealth
from tests.support.doubles.proxy import Answer
from tests.support.ops import TITLE, Ops


@pytest.fixture
def idle(harness):
    """A config with no password in it, and no bridge."""
    del harness.config["nextcloud"]["app_password"]
    harness.write_config()
    return harness


def save_health(harness, *, age=0, error=None):
    at = harness.clock.now() - age
    with harness.store() as store:
        Health(at=at, rooms={"ops": RoomHealth(read_at=at, error=error, healthy=not error)}).save(store)


def test_version(cli):
    assert cli("--version").out == f"talkbridge {version('talkbridge')}\n"


@pytest.mark.simulator
def test_status_shows_a_running_bridge_and_its_open_proposals(harness, cli):
    harness.start_with_snag(Ops().agent).ask("restart web-1")
    ran = cli("status")
    assert ran.code == 0
    assert ran.out.startswith("healthy: 1 of 1 rooms healthy\nroom ops: last read ")
    assert f"proposal 1 in ops: {TITLE} (pending until " in ran.out


@pytest.mark.simulator
def test_status_does_not_believe_the_last_words_of_a_dead_bridge(idle, cli):
    save_health(idle)
    ran = cli("status", "--json")
    report = json.loads(ran.out)
    assert (ran.code, report["state"], report["rooms"]["ops"]["healthy"]) == (1, "stopped", False)


@pytest.mark.parametrize(
    ("health", "start"),
    [({"age": STUCK_AFTER + 1}, "stuck: "), ({"error": "HTTP 412"}, "unhealthy: 0 of 1")],
)
@pytest.mark.simulator
def test_status_fails_for_a_bridge_that_runs_and_does_not_work(idle, cli, health, start):
    save_health(idle, **health)
    with exclusive(idle.folder / "state"):
        ran = cli("status")
    assert ran.code == 1
    assert ran.out.startswith(start)
    assert health.get("error", "") in ran.out


@pytest.mark.simulator
def test_status_says_so_while_a_request_waits_for_its_askers_groups(harness, cli):
    harness.start(Ops().agent, users=["group:staff"])
    harness.proxy.fail(Answer(405), path="/principals/", times=1000)
    harness.bob.post(harness.room, "hello")
    harness.wait_for_store(lambda store: not Health.load(store).healthy)
    assert "cannot read a user's groups" in cli("status").out


@pytest.mark.simulator
def test_status_counts_a_thousand_rooms_and_names_only_what_is_wrong(idle, cli):
    idle.config["rooms"]["direct"] = {"match": "direct", "agent": "ops"}
    idle.write_config()
    now = idle.clock.now()
    rooms = {
        f"direct/{n}": RoomHealth(read_at=now, error="HTTP 412" if n < 10 else None, healthy=n >= 10)
        for n in range(1000)
    }
    rooms["ops"] = RoomHealth(read_at=now, error=None, healthy=True)
    with idle.store() as store:
        Health(at=now, rooms=rooms, agents={"ops": ["keeps dying: x"]}, restarts={"ops": 3}).save(store)
    with exclusive(idle.folder / "state"):
        lines, report = cli("status").out.splitlines(), json.loads(cli("status", "--json").out)
    assert lines[1:3] == ["agent ops: keeps dying: x", "agent ops: its worker was restarted 3 times"]
    assert lines[4:7] == [
        "rooms direct: 990 of 1,000 healthy",
        "room direct/0, direct/1, direct/2 and 7 more: HTTP 412",
        "tasks: 0 running, 0 waiting",
    ]
    assert (len(report["rooms"]), report["matches"]) == (1001, {"direct": {"rooms": 1000, "healthy": 990}})


def test_a_notice_waits_for_the_bridge_and_a_running_one_posts_it(harness, cli):
    harness.write_config()
    ran = cli("notify", "ops", "backup", "finished")
    assert (ran.code, ran.out) == (0, "")
    assert "not running" in ran.err
    assert "1 waiting" in cli("status").out
    harness.start(Ops().agent)
    assert harness.wait_for_message("Done").text == "Done: backup finished"
    assert cli("notify", harness.room, "--failed", stdin=b"\xef\xbb\xbfcaf\xe9\r\nis full\r\n").err == ""
    assert harness.wait_for_message("Done: failed").text == "Done: failed - caf\ufffd is full"


@pytest.mark.parametrize(
    ("room", "text", "reason"),
    [
        ("opps", "x", "did you mean `ops`?"),
        ("ops", " \n", "empty"),
        ("ops", "x" * (LARGEST_NOTICE + 1), "over"),
    ],
    ids=["room", "empty", "long"],
)
@pytest.mark.simulator
def test_a_notice_that_cannot_be_posted_is_refused(idle, cli, room, text, reason):
    ran = cli("notify", room, stdin=text)
    assert ran.code == 1
    assert reason in ran.err
    with idle.store() as store:
        assert store.posts.counts()["waiting"] == 0


@pytest.mark.simulator
def test_audit_tells_the_story_of_a_proposal(harness, cli):
    def events(*filters):
        return [(row["event"], row["user"]) for row in json.loads(cli("audit", "--json", *filters).out)]

    snag = harness.start_with_snag(Ops().agent)
    snag.ask("restart web-1")
    snag.wait_for_proposal()
    harness.wait_for_message("Not run", after=harness.bob.post(harness.room, "go 1").id)
    snag.approve(1)
    alice, bob = harness.alice.id, harness.bob.id
    story = [("proposed", alice), ("refused", bob), ("approved", alice), ("running", alice), ("done", alice)]
    assert events("--proposal", 1, "--room", "ops", "--agent", "ops", "--channel", "talk") == story
    assert events("--user", bob) == events("--event", "refused") == [story[1]]
    assert events("--last", 2) == story[-2:]
    assert events("--proposal", 2) == events("--room", "other") == []
    assert f"room=ops  {TITLE}\n" in cli("audit").out


def test_audit_can_be_asked_for_every_event_that_is_recorded():
    source = "".join(path.read_text() for path in Path(talkbridge.__file__).parent.rglob("*.py"))
    recorded = set(re.findall(r'(?:audit|\.record)\(\s*"([a-z ]+)"', source))
    assert {"restored", "counted", "taken back", "connected"} <= recorded
    assert recorded | set(get_args(Ending)) <= set(get_args(Event))


@pytest.mark.simulator
def test_audit_since_takes_a_time_ago_or_a_date(idle, cli):
    with idle.store() as store:
        for detail, age in (("old", 3 * DAY), ("new", 0)):
            store.database.insert("audit", at=idle.clock.now() - age, event="refused", detail=detail)
    counts = [
        len(cli("audit", "--since", since).out.splitlines()) for since in ("2d", "4d", "2001-02-03 04:05")
    ]
    assert counts == [1, 2, 2]
    assert "as in 2h" in cli("audit", "--since", "tuesday").err


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.simulator
def test_text_from_a_room_cannot_drive_the_terminal_or_forge_a_line(idle, cli, flags):
    with idle.store() as store:
        store.audit.record("refused", 1, user="\x1b[2J", detail="\x9b1m\u202e\r\x7f\nforged")
    lines = cli("audit", *flags).out.split("\n")
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)
    assert any("forged" in line for line in lines)


@pytest.mark.simulator
def test_the_last_runs_health_does_not_pass_for_that_of_a_bridge_that_fails_to_load(harness, cli):
    harness.start(Ops().agent)
    harness.bridge.stop()
    with pytest.raises(ConfigError):
        harness.start("no agent")
    with exclusive(harness.folder / "state"):
        ran = cli("status")
    assert (ran.code, ran.out.splitlines()[0]) == (1, "unhealthy: the bridge is starting")


@pytest.mark.simulator
def test_notify_suggests_no_room_that_it_would_refuse(idle, cli):
    idle.config["rooms"]["direct"] = {"match": "direct", "agent": "ops"}
    idle.write_config()
    assert "has no room direct with a token; choose from ops" in cli("notify", "direct", "hi").err


@pytest.mark.parametrize(
    "command",
    ["audit --user", "audit --room", "tasks --agent", "keys revoke", "devices trust", "demo --handler"],
)
@pytest.mark.simulator
def test_an_argument_that_is_not_utf8_is_named(harness, cli, command):
    harness.write_config()
    ran = cli(*command.split(), b"caf\xe9".decode(errors="surrogateescape"))
    assert (ran.code, ran.err.startswith(r"caf\xe9 is not UTF-8")) == (1, True)
