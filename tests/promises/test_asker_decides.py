"""A proposal with `asker_decides` is seen and decided by its asker alone, wherever they asked."""

import pytest

from talkbridge import Action, Agent, Proposal
from tests.support.connecting import told
from tests.support.saying import contains, saying

pytestmark = [pytest.mark.chat_style, pytest.mark.simulator]

FORWARDED = saying("forwarded.answered")


@pytest.fixture
def ran(harness):
    """The targets that the agent's one action has run on. It has no `approvers`."""
    targets = []

    class Send(Action):
        summary = "send a postcard"
        asker_decides = True

        def check(self):
            return True

        def run(self):
            targets.append(self.target)
            return f"Sent to {self.target}."

    harness.match_rooms("direct")
    harness.agents["ops"] = Agent(lambda request: Proposal(Send(target="sesame")), actions=[Send])
    harness.agent_config["users"] = [harness.alice.id, harness.bob.id]
    del harness.agent_config["approvers"]
    return targets


def shown_to(harness, person):
    """The person's direct chat, and the proposal there."""
    chat = person.direct_chat(harness.bot)
    return chat, told(harness, person, chat, "postcard")


def test_from_a_group_it_is_shown_and_decided_in_the_direct_chat(harness, ran):
    office = harness.add_room("office", style="chat")
    harness.start(approvers=[harness.alice.id], approval_room="office", escalate_after="1m")
    assert harness.ask(harness.bob, "send it").text == FORWARDED
    chat, proposal = shown_to(harness, harness.bob)
    for room in (harness.room, office, harness.alice.direct_chat(harness.bot)):
        harness.ask(harness.alice, "go 1", room)
        assert harness.ask(harness.alice, "pending", room).text == saying("pending.none")
    until = harness.clock.now() + 180
    harness.advance_until(lambda _: harness.clock.now() > until, step=30)
    assert (ran, harness.proposal_state(1)) == ([], "pending")
    harness.bob.react(chat, proposal.id, "👍")
    told(harness, harness.bob, chat, "Sent to sesame.")
    assert ran == ["sesame"]
    elsewhere = [*harness.bot_texts(), *harness.bot_texts(office), repr(harness.audit())]
    assert not any("sesame" in text or "postcard" in text for text in elsewhere)
    assert {entry.action for entry in harness.audit(proposal=1)} == {"Send"}


def test_equal_requests_of_two_people_are_not_joined(harness, ran):
    harness.start()
    harness.ask(harness.bob, "send it")
    harness.ask(harness.alice, "send it")
    chat, _ = shown_to(harness, harness.alice)
    harness.alice.post(chat, "deny 2")
    harness.wait_for_store(lambda store: store.proposals.get(2).ended_at)
    assert harness.proposal_state(1) == "pending"
    assert harness.bot_texts() == [FORWARDED] * 2


def test_over_the_api_only_the_askers_phone_has_it(harness, ran, phone_of):
    harness.start()
    bobs, alices = phone_of(harness.bob), phone_of(harness.alice)
    approval = bobs.ask("ops", "send it").json()["task"]["approval"]
    assert (len(bobs.attention()), alices.attention()) == (1, [])
    assert alices.decide(approval).status_code == 409
    assert bobs.decide(approval).status_code == 200
    assert ran == ["sesame"]


def test_a_key_that_cannot_approve_leaves_it_to_the_direct_chat(harness, ran):
    harness.serve_api()
    harness.start()
    harness.phone(harness.bob.id, scopes=["ask"]).ask("ops", "send it")
    chat, _ = shown_to(harness, harness.bob)
    harness.bob.post(chat, "go 1")
    harness.wait_for_store(lambda store: store.proposals.get(1).state == "done")


def test_it_fails_where_it_has_no_private_place(harness, ran):
    del harness.config["rooms"]["direct"]
    harness.start()
    assert harness.ask(harness.bob, "send it").text == saying("post.withheld")
    assert not harness.audit(event="proposed")


def test_it_is_withdrawn_if_someone_joins_before_it_is_shown(harness, ran):
    room = harness.bob.create_room("mine", harness.bot)
    harness.config["rooms"]["mine"] = {"token": room, "agent": "ops", "style": "chat"}
    harness.start()
    harness.bob.set_may_post(room, harness.bot, False)
    harness.bob.post(room, "send it")
    harness.wait_for_store(lambda store: any(post.failures for post in store.copies.of(1)))
    harness.bob.add(room, harness.alice)
    harness.bob.set_may_post(room, harness.bot, True)
    harness.advance_until(lambda store: store.proposals.get(1).state == "withdrawn")
    harness.advance_until_sent()
    assert not any(contains(text, "sesame") for text in harness.bot_texts(room, harness.bob))


def test_its_terms_are_erased_with_its_request(harness, ran):
    harness.start()
    chat = harness.bob.direct_chat(harness.bot)
    request = harness.bob.post(chat, "send it")
    harness.answer_to(request, harness.bob, chat)
    harness.bob.post(chat, "go 1")
    told(harness, harness.bob, chat, "Sent to sesame.")
    harness.wait_until_idle()
    harness.bob.delete(chat, request.id)
    harness.wait_for_store(lambda store: "sesame" not in repr(store.proposals.get(1)))
