"""Today's bridge carries on from what 9156922 left. See released/9156922/README.md."""

import json

import httpx
import pytest
from typer.testing import CliRunner

from talkbridge.cli import app
from tests.alerts.bodies import alert, group
from tests.store.upgrade import BOT, Upgrade, recording_of
from tests.support.doubles.endpoint import Endpoint, says
from tests.support.saying import saying

TEAM, CAR, MODEL, ALERTS = "team2345", "car23456", "mode2345", "aert2345"
ASKED_THE_MODEL, TOLD_OF_THE_ALERT = 229, 227


@pytest.fixture
def model(monkeypatch):
    with Endpoint() as endpoint:
        monkeypatch.setenv("TALKBRIDGE_AGENTS__MODEL__OPTIONS__BASE_URL", endpoint.url)
        yield endpoint


@pytest.fixture
def upgrade(tmp_path, clock, monkeypatch, model):
    with Upgrade("9156922", tmp_path, clock, monkeypatch) as upgrade:
        upgrade.replay(recording_of("9156922")["rows"])
        upgrade.start()
        yield upgrade


@pytest.mark.slow
def test_what_was_queued_or_waiting_arrives_once_and_the_chats_go_on(upgrade):
    unfinished = [
        (TEAM, "The disks"),
        (TEAM, "That is the report."),
        (TEAM, "It says: the key is under the mat"),
        (CAR, "I slept."),
    ]
    file, *_ = [upgrade.wait_for_new_text(room, text) for room, text in unfinished]
    assert upgrade.alice.download(file) == b"disk,41\n"
    assert upgrade.ask(upgrade.carol, f"@{BOT} 2", TEAM).text == "Deploying v7 to live."
    upgrade.start()
    assert upgrade.ask(upgrade.bob, f"@{BOT} count", TEAM).text == "That makes 2."
    for room, text in unfinished:
        assert upgrade.times_said(room, text) == 1, text


@pytest.mark.slow
def test_a_waiting_attachment_is_not_the_file_that_has_taken_its_path(tmp_path, clock, monkeypatch, model):
    with Upgrade("9156922", tmp_path, clock, monkeypatch) as upgrade:
        upgrade.replay(recording_of("9156922")["rows"])
        [shared] = upgrade.alice.history(TEAM, 1)
        upgrade.alice._session.send("DELETE", upgrade.alice._dav(shared.parameters["file"]["path"]))
        carol = upgrade.carol
        carol.share_file(carol.direct_chat(upgrade.bot), "notes.txt", b"carol's own")
        upgrade.start()
        upgrade.wait_for_new_text(TEAM, saying("download.unshared", name="notes.txt"))


@pytest.mark.slow
def test_open_proposals_are_decided_and_an_earlier_approval_counts(upgrade):
    upgrade.alice.post(TEAM, "go 1")
    upgrade.wait_for_new_text(TEAM, "Restarted web.")
    assert upgrade.ask(upgrade.alice, "go 2", CAR).text.startswith("Restarted mail.")
    upgrade.ask(upgrade.alice, "go 3", TEAM)  # she had approved it already
    assert upgrade.restarted() == ["mail", "web"]
    upgrade.carol.post(TEAM, "go 3")
    upgrade.wait_for_new_text(TEAM, "Restarted db.")
    assert upgrade.restarted() == ["db", "mail", "web"]
    assert "go 7" in upgrade.ask(upgrade.alice, f"@{BOT} restart dns", TEAM).text


@pytest.mark.slow
def test_the_paused_model_goes_on_with_all_that_it_knew(upgrade, model):
    model.script = [says("There is room now.")]
    del upgrade.agents["model"]  # so that it gets a process, as in a real upgrade
    upgrade.start()
    upgrade.alice.post(MODEL, "go 6")
    assert upgrade.wait_for_new_text(MODEL, "There is room now.").parent_id == ASKED_THE_MODEL
    assert model.results == ["41% used", "freed 3 GB"]
    assert "make room on the disk" in str(model.sent)


@pytest.mark.slow
def test_the_firing_alert_resolves_and_its_fix_is_withdrawn(upgrade):
    with httpx.Client(trust_env=False, headers={"Authorization": "Bearer a long random text"}) as http:
        for status in ("firing", "resolved"):
            body = group(alert(unit="nginx", status=status))
            http.post(f"{upgrade.api_url}/webhooks/prometheus", json=body).raise_for_status()
    resolved = saying("alert_state.resolved", name="**UnitDown**", labels="")
    assert upgrade.wait_for_new_text(ALERTS, resolved).parent_id == TOLD_OF_THE_ALERT
    assert upgrade.ask(upgrade.alice, "go 5", ALERTS).text == saying("refusal.withdrawn")
    assert upgrade.times_said(ALERTS, "**UnitDown** is firing") == 1


@pytest.mark.slow
def test_the_firing_alert_knows_its_request(upgrade):
    """So that it is asked about again if that request has failed."""

    def request_of_the_alert(bridge):
        [firing] = bridge.core.store.alerts.firing_in(ALERTS)
        return bridge.core.store.tasks.get(firing.task).context["alerts"][0]["id"] == firing.id

    assert upgrade.bridge.call(request_of_the_alert)


@pytest.mark.slow
def test_the_audit_trail_is_kept_and_shows_no_restore(upgrade):
    upgrade.wait_for_new_text(CAR, "I slept.")
    printed = CliRunner().invoke(app, ["audit", "--json", "--config", f"{upgrade.folder}/talkbridge.yaml"])
    entries = json.loads(printed.stdout)
    events = [entry["event"] for entry in entries if entry["proposal"] == 4]
    assert events == ["proposed", "approved", "running", "done"]
    assert "restored" not in [entry["event"] for entry in entries]
