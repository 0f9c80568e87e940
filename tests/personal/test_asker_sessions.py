"""Each read and write runs as the asker of its own task, or fails with what to do about it."""

import pytest

from talkbridge import Proposal
from talkbridge.nextcloud import SaveFile
from tests.support.connecting import connect, grant, link_in, told
from tests.support.doubles.proxy import Answer, Reset
from tests.support.marks import needs_confinement
from tests.support.saying import contains, failure, saying

pytestmark = pytest.mark.chat_style

DAV = "/remote.php/dav/files/"
FORWARDED = saying("forwarded.answered")


def agent(request):
    verb, _, content = request.text.partition(" ")
    if verb == "save":
        return Proposal(SaveFile(target="note.md", content=content))
    if verb == "tasks":
        return repr(request.nextcloud.tasks())
    if verb == "list":
        return f"{len(request.nextcloud.list(''))} entries"
    return request.nextcloud.read("note.md").decode()


@pytest.fixture
def harness(harness):
    harness.match_rooms("direct")
    harness.agent_config |= {"as_asker": ["files"], "users": ["everyone"]}
    del harness.agent_config["approvers"]
    harness.agents["ops"] = agent
    return harness


def ended_proposal(harness, number):
    return harness.wait_for_store(
        lambda store: store.proposals.get(number).ended_at and store.proposals.get(number)
    )


@pytest.mark.slow
def test_three_people_write_from_a_direct_chat_a_group_and_a_phone_and_each_reads_their_own(
    harness, phone_of
):
    harness.start()
    alice, bob, moe = harness.alice, harness.bob, harness.moe
    chats = {person: connect(harness, person) for person in (alice, bob, moe)}

    alice.react(chats[alice], harness.ask(alice, "save apricot", chats[alice]).id, "👍")
    assert ended_proposal(harness, 1).verified

    assert harness.ask(bob, "save banana").text == FORWARDED
    bob.react(chats[bob], told(harness, bob, chats[bob], "banana").id, "👍")
    assert ended_proposal(harness, 2).verified

    phone = phone_of(moe)
    assert "approve" in phone.connect()[0]["can"]
    approval = phone.ask("ops", "save mango").json()["task"]["approval"]
    assert "mango" in approval["spoken_prompt"]
    assert "note.md" in phone.decide(approval).json()["spoken"]

    requests = {person: person.post(harness.room, "read") for person in chats}
    for (person, request), fruit in zip(requests.items(), ("apricot", "banana", "mango"), strict=True):
        assert harness.answer_to(request).text == FORWARDED
        assert told(harness, person, chats[person], saying("forwarded.asked")).text.endswith(fruit)
    assert (
        phone.ask("ops", "read").json()["answer"].items()
        >= {"text": "mango", "sensitivity": "private"}.items()
    )
    assert set(harness.bot_texts()) == {FORWARDED}
    assert {entry.action for entry in harness.audit() if entry.proposal} == {"nextcloud.SaveFile"}
    assert "note.md" not in repr(harness.audit())


def test_someone_who_has_not_connected_is_offered_one_link_in_their_direct_chat(harness, phone_of):
    harness.start()
    bob, offered = harness.bob, saying("connection_fault.link_sent")
    assert harness.ask(bob, "list").text == failure(offered)
    assert contains(phone_of(bob).ask("ops", "list").json()["answer"]["text"], offered)
    chat = bob.direct_chat(harness.bot)
    link = link_in(told(harness, bob, chat, saying("connect.link")))
    assert len(harness.bot_texts(chat, bob)) == 1
    grant(harness, bob, link)
    assert harness.ask(bob, "list", chat).text.endswith("entries")


@pytest.mark.slow
def test_a_token_that_was_revoked_in_nextcloud_harms_nobody_else(harness):
    harness.start()
    alices, bobs = connect(harness, harness.alice), connect(harness, harness.bob)
    with harness.store() as store:
        device = harness.nextcloud.sign_in(harness.bob.id, store.connections.get(harness.bob.id).token)
    device._session.ocs("DELETE", "/ocs/v2.php/core/apppassword")
    for _ in range(12):  # more than the failed logins that would lock the bot's address out
        assert harness.ask(harness.bob, "list", bobs).text == failure(saying("connection_fault.refused"))
    assert harness.ask(harness.alice, "list", alices).text.endswith("entries")
    assert not harness.simulator or harness.simulator.failed_logins == 0


@pytest.mark.simulator
def test_a_suspended_token_works_again_by_itself(harness):
    harness.start()
    chat = connect(harness, harness.bob)
    for is_suspended in (True, False):
        harness.simulator.suspend_devices(harness.bob.id, is_suspended)
        answer = harness.ask(harness.bob, "list", chat).text
        assert (answer == failure(saying("connection_fault.refused"))) is is_suspended
        with harness.store() as store:
            assert bool(store.connections.get(harness.bob.id).refused_at) is is_suspended


@pytest.mark.simulator
def test_each_fault_of_the_server_has_its_reason_and_no_redirect_is_followed(harness):
    harness.start()
    chat = connect(harness, harness.bob)
    redirect = Answer(307, headers={"Location": f"{harness.proxy.url}/elsewhere"})
    for fault, reason in [
        (Reset(), saying("connection_fault.server_down")),
        (Answer(503), saying("connection_fault.server_down")),
        (Answer(429), saying("connection_fault.throttled")),
        (redirect, saying("connection_fault.unexpected", status=307)),
    ]:
        harness.proxy.fail(fault, "PROPFIND", DAV)
        assert harness.ask(harness.bob, "list", chat).text == failure(reason)
    assert not any("elsewhere" in call.path for call in harness.proxy.calls)


@pytest.mark.simulator
def test_an_agent_gets_only_what_its_as_asker_lists(harness):
    harness.start()
    chat = connect(harness, harness.bob)
    assert harness.ask(harness.bob, "tasks", chat).text == failure(saying("connection_scope.calendar"))


@pytest.mark.simulator
def test_a_write_is_not_run_once_its_asker_has_disconnected(harness):
    harness.start()
    chat = connect(harness, harness.bob)
    proposal = harness.ask(harness.bob, "save banana", chat)
    harness.ask(harness.bob, "disconnect", chat)
    harness.bob.react(chat, proposal.id, "👍")
    ended = ended_proposal(harness, 1)
    assert (ended.state, ended.result.reason) == ("stale", "connection_fault.ended")
    assert not any(call.method == "PUT" and DAV in call.path for call in harness.proxy.calls)


SNOOPING = """
from talkbridge import Agent, Proposal
from talkbridge.nextcloud import SaveFile

def handle(request):
    if request.text == "save":
        return Proposal(SaveFile(target="note.md", content="plum"))
    try:
        return (request.folder.parent.parent / "connections.json").read_text()
    except PermissionError:
        return "refused"

def resume(request, outcomes):
    return f"{outcomes[0].status}: {outcomes[0].action.content}"

agent = Agent(handle, resume=resume)
"""


@pytest.mark.simulator
@needs_confinement
def test_a_real_worker_gets_its_write_back_but_cannot_open_the_tokens(harness):
    (harness.folder / "snooping.py").write_text(SNOOPING)
    del harness.agents["ops"]
    harness.start(handler="snooping:agent")
    chat = connect(harness, harness.bob)
    assert harness.ask(harness.bob, "tokens", chat).text == "refused"
    harness.bob.react(chat, harness.ask(harness.bob, "save", chat).id, "👍")
    told(harness, harness.bob, chat, "done: plum")
