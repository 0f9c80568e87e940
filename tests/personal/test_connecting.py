"""How a connection begins and ends, and that only the daemon ever holds its token."""

import httpx
import pytest

from talkbridge import Agent
from talkbridge.common.clock import HOUR, MINUTE
from talkbridge.config import ConfigError
from talkbridge.runner import Workers
from talkbridge.store.backup import open_backup, open_snapshot
from tests.support.connecting import connect, grant, link_in, told
from tests.support.doubles.proxy import Answer
from tests.support.saying import contains, failure, saying

pytestmark = pytest.mark.chat_style


def echo(request):
    """Repeats all that it is shown."""
    room = [said.text for said in request.conversation()]
    return repr([request.text, request.quote, [turn.text for turn in request.history], room])


@pytest.fixture
def harness(harness):
    harness.match_rooms("direct")
    harness.agent_config |= {"as_asker": ["files", "calendar"], "users": ["everyone"]}
    harness.agents["ops"] = Agent(echo, description="I repeat.")
    return harness


def token_of(harness, person):
    with harness.store() as store:
        return (stored := store.connections.get(person.id)) and stored.token


def owner_of(harness, token):
    """Whose token Nextcloud takes it for, or None if it refuses it."""
    headers = {"Authorization": f"Bearer {token}", "OCS-APIRequest": "true", "Accept": "application/json"}
    answer = httpx.get(f"{harness.nextcloud.url}/ocs/v2.php/cloud/user", headers=headers, trust_env=False)
    return None if answer.status_code == 401 else answer.json()["ocs"]["data"]["id"]


def wait_until_revoked(harness):
    harness.advance_until(lambda store: not store.connections.unrevoked(), step=10)


@pytest.mark.slow
def test_three_people_connect_and_one_takes_it_back(harness):
    harness.start()
    people = [harness.alice, harness.bob, harness.moe]
    chats = [connect(harness, person) for person in people]
    tokens = [token_of(harness, person) for person in people]
    assert [owner_of(harness, token) for token in tokens] == [person.id for person in people]
    assert harness.ask(harness.bob, " Disconnect. ", chats[1]).text == saying("connect.ended")
    wait_until_revoked(harness)
    assert [owner_of(harness, token) for token in tokens] == [harness.alice.id, None, harness.moe.id]
    assert harness.ask(harness.bob, "disconnect", chats[1]).text == saying("connect.not_connected")
    assert [entry.event for entry in harness.audit(user=harness.bob.id)] == ["connected", "disconnected"]


def test_the_link_goes_only_to_the_direct_chat_even_if_there_was_none(harness):
    harness.start()
    assert harness.ask(harness.bob, "connect").text == saying("connect.link_sent")
    offer = told(harness, harness.bob, harness.bob.direct_chat(harness.bot), saying("connect.link"))
    assert contains(offer.text, saying("connection_use.calendar"))
    assert not any(link_in(offer) in text for text in harness.bot_texts())


@pytest.mark.simulator  # Talk 19 keeps a leading slash for its own commands
def test_a_slash_stands_for_the_mention(harness):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start()
    for among_themselves in ("disconnect", "/connect the printer"):
        harness.bob.post(harness.room, among_themselves)
    harness.ask(harness.bob, "/connect")
    assert harness.bot_texts() == [saying("connect.link_sent")]


def test_a_grant_by_another_account_is_revoked(harness):
    harness.start()
    harness.proxy.fail(Answer(503), "DELETE", "apppassword", times=1)  # so that the test can see the token
    chat = harness.bob.direct_chat(harness.bot)
    grant(harness, harness.alice, link_in(harness.ask(harness.bob, "connect", chat)))
    told(harness, harness.bob, chat, saying("connect.other_account"))
    [rejected] = harness.wait_for_store(lambda store: store.connections.unrevoked())
    wait_until_revoked(harness)
    assert owner_of(harness, rejected.token) is None
    assert (token_of(harness, harness.alice), token_of(harness, harness.bob)) == (None, None)
    assert harness.alice.id in harness.audit(event="connection refused")[0].detail


@pytest.mark.simulator
def test_a_second_connect_revokes_the_first_token(harness):
    harness.start()
    connect(harness, harness.bob)
    connect(harness, harness.bob)
    wait_until_revoked(harness)
    name = f"talkbridge ({harness.bot.login})"
    assert harness.simulator.devices(harness.bob.id) == {token_of(harness, harness.bob): name}


@pytest.mark.simulator
def test_a_link_outlives_a_restart_but_not_a_disconnect(harness):
    harness.start()
    chat = harness.bob.direct_chat(harness.bot)
    link = link_in(harness.ask(harness.bob, "connect", chat))
    harness.restart()
    assert link_in(harness.ask(harness.bob, "connect", chat)) == link
    harness.ask(harness.bob, "disconnect", chat)
    grant(harness, harness.bob, link)
    told(harness, harness.bob, chat, saying("connect.link_void"))
    wait_until_revoked(harness)
    assert not harness.simulator.devices(harness.bob.id)


@pytest.mark.simulator
def test_no_request_is_made_for_a_connected_person_or_an_expired_link(harness):
    harness.start()
    connect(harness, harness.alice)
    harness.ask(harness.bob, "connect", harness.bob.direct_chat(harness.bot))
    harness.advance_until(lambda store: not store.connections.sign_ins(), step=7 * MINUTE)
    count = harness.simulator.request_count
    before, until = (count(kind="login"), count(harness.alice.id)), harness.clock.now() + HOUR
    harness.advance_until(lambda _: harness.clock.now() > until, step=10 * MINUTE)
    assert (count(kind="login"), count(harness.alice.id)) == before


@pytest.mark.simulator
def test_a_revocation_is_tried_again_after_an_outage_and_a_restart(harness):
    harness.start()
    chat = connect(harness, harness.bob)
    outage = harness.proxy.fail(Answer(503), "DELETE", "apppassword", times=None)
    harness.ask(harness.bob, "disconnect", chat)
    outage.wait()
    assert token_of(harness, harness.bob) is None
    harness.restart()
    outage.lift()
    wait_until_revoked(harness)
    assert not harness.simulator.devices(harness.bob.id)


@pytest.mark.simulator
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_disabled_or_deleted_account_is_disconnected(harness, is_deleted):
    harness.start()
    harness.ask(harness.bob, "hello", connect(harness, harness.bob))
    if is_deleted:
        harness.nextcloud.delete_user(harness.bob)
    else:
        harness.nextcloud.set_enabled(harness.bob, False)
    harness.advance_until(lambda store: not (store.connections.all() or store.connections.unrevoked()), HOUR)
    assert harness.simulator.failed_logins == 0


@pytest.mark.simulator
def test_no_agent_is_shown_a_link_and_no_backup_has_a_token(harness, tmp_path, capfd):
    harness.start()
    chat = connect(harness, harness.bob)
    offer = told(harness, harness.bob, chat, saying("connect.link"))
    secret, token = link_in(offer).rpartition("/")[2], token_of(harness, harness.bob)
    shown = harness.ask(harness.bob, f"what is {link_in(offer)}?", chat, reply_to=offer.id).text
    assert shown.count("/login/v2/flow/") >= 3
    harness.wait_until_idle()
    with open_snapshot(harness.folder / "state") as snapshot:
        snapshot.save(backup := tmp_path / "backup.db")
    for place in (shown, backup.read_text("latin-1"), "".join(capfd.readouterr())):
        assert secret not in place
        assert token not in place


@pytest.mark.simulator
def test_a_restore_neither_ends_a_connection_nor_brings_one_back(harness, tmp_path):
    harness.start()
    chat = connect(harness, harness.alice)
    with open_snapshot(harness.folder / "state") as snapshot:
        snapshot.save(tmp_path / "backup.db")
    harness.ask(harness.alice, "disconnect", chat)
    again = connect(harness, harness.bob)
    harness.bridge.kill()
    with open_backup(tmp_path / "backup.db") as backup:
        backup.restore(harness.folder / "state")
    harness.start()
    harness.ask(harness.bob, "hello", again)
    with harness.store() as store:
        assert [each.user for each in store.connections.all()] == [harness.bob.id]
        assert not store.connections.sign_ins()


@pytest.mark.simulator
def test_the_words_reach_an_agent_that_has_no_as_asker(harness):
    harness.start(as_asker=[])
    assert harness.ask(harness.bob, "connect").text.startswith("['connect'")
    assert not contains(harness.ask(harness.bob, "help").text, saying("connect.help"))
    harness.agent_config["as_asker"] = ["files"]
    assert harness.reload()
    assert contains(harness.ask(harness.bob, "help").text, saying("connect.help"))


@pytest.mark.simulator
def test_connect_is_refused_with_no_direct_chat(harness):
    del harness.config["rooms"]["direct"]
    harness.start()
    assert harness.ask(harness.bob, "connect").text == failure(saying("connection_fault.no_direct_chat"))


def add_an_unconfined_agent(harness):
    (harness.folder / "free.py").write_text("def agent(request):\n    return 'hi'\n")
    harness.config["agents"]["free"] = {"handler": "free:agent", "users": ["everyone"], "confine": False}


@pytest.mark.simulator
def test_no_token_is_kept_where_an_unconfined_agent_could_read_it(harness):
    harness.start()
    chat = connect(harness, harness.bob)
    add_an_unconfined_agent(harness)
    assert not harness.reload()
    with pytest.raises(ConfigError, match="connections revoke --all"):
        harness.restart()
    with harness.store() as store:
        store.connections.end(harness.bob.id, "a test")
    harness.proxy.fail(Answer(503), "DELETE")  # a token that cannot be revoked must not keep the bridge down
    harness.start()
    with harness.store() as store:
        assert not store.connections.unrevoked()
    assert harness.ask(harness.bob, "connect", chat).text == failure(saying("connection_fault.unconfined"))


@pytest.mark.simulator
@pytest.mark.parametrize("cause", ["as_asker is gone", "Landlock is gone"])
def test_connections_end_rather_than_keep_the_bridge_down_by_surprise(harness, monkeypatch, cause):
    harness.start()
    connect(harness, harness.bob)
    if cause == "as_asker is gone":
        add_an_unconfined_agent(harness)
        harness.agent_config["as_asker"] = []
    else:
        monkeypatch.setattr(Workers, "exposed", lambda *_: {"ops": "not confined"})
    harness.restart()
    assert not token_of(harness, harness.bob)
    assert not harness.simulator.devices(harness.bob.id)
