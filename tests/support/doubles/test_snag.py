from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.doubles.snag import (
    Snag,
    SpokenProposal,
    is_go,
    is_outcome_line,
    notice_lines,
    open_proposals,
    parse_proposal,
    reply_to,
)
from tests.support.simulator.nextcloud import Message

PROPOSAL = (
    "12: restart the web container for web-1 - health check failing for 10 minutes. "
    "Verify: health check green. Reply go 12"
)


def said(*texts):
    return [Message(id, text=text) for id, text in enumerate(texts, 1)]


@pytest.mark.parametrize("greedy", [True, False])
def test_the_published_proposal_reads_back_to_its_parts(greedy):
    assert parse_proposal(PROPOSAL, greedy) == SpokenProposal(
        12, "restart the web container", "web-1", "health check failing for 10 minutes", "health check green"
    )


def test_an_ambiguous_proposal_reads_two_ways():
    text = "1: wait for a - b for c - d. Verify: e. Reply go 1"

    assert (parse_proposal(text, greedy=False).target, parse_proposal(text, greedy=True).target) == ("a", "c")


@pytest.mark.parametrize(
    "text",
    [PROPOSAL + "3", PROPOSAL + ".", PROPOSAL.replace("web-1", "web 1"), "12:30 is fine", "\xa012: ok"],
)
def test_a_numbered_message_that_is_no_proposal_is_an_outcome_line(text):
    assert parse_proposal(text) is None
    assert is_outcome_line(text)


def test_only_a_bare_go_is_a_go():
    assert all(map(is_go, ["go 12", " Go  12\n"]))
    assert not any(map(is_go, ["go 12 later", "don't go 12", "go 1234567", "go"]))


@pytest.mark.parametrize(
    ("texts", "still_open"),
    [
        ([PROPOSAL, "go 1", "13: done"], [12]),
        ([PROPOSAL, "go 12"], []),
        ([PROPOSAL, "12: denied"], []),
        (["go 12", PROPOSAL], [12]),
        ([PROPOSAL, "go 12", PROPOSAL], [12]),
    ],
)
def test_a_proposal_is_open_until_a_later_message_closes_it(texts, still_open):
    assert list(open_proposals(said(*texts))) == still_open


def test_the_answer_is_the_first_plain_reply_from_someone_else():
    messages = [
        Message(2, actor_id="bot"),
        Message(3, actor_id="bot", parent_id=1, type="system", system="reaction"),
        Message(4, actor_id="dana", parent_id=1),
        Message(5, actor_id="bot", parent_id=1, reference="agent-card:1"),
        Message(6, actor_id="bot", parent_id=1, reference="agent-confirm:1"),
        Message(8, actor_id="bot", parent_id=1),
        Message(7, actor_id="erin", parent_id=1),
    ]

    assert reply_to(messages, 1, "dana").id == 7
    assert reply_to(messages, 1, "dana", bot="bot").id == 8


def test_notices_are_lines_of_standalone_messages_however_they_are_broken():
    text = "hello\u2028  Done: backups\r2 more done. \nnot Done: this"

    assert notice_lines(Message(2, text=text)) == ["Done: backups", "2 more done."]
    assert notice_lines(Message(2, text=text, parent_id=1)) == []


def test_snag_hears_the_answer_and_not_the_card(dana, bot, room):
    snag = Snag(dana, room)
    question = snag.say("check the backups")
    bot.post(room, "working", reply_to=question.id, reference="agent-card:1")
    assert snag.hear(question, timeout=0.05) is None

    bot.post(room, "All current.", reply_to=question.id)
    assert snag.hear(question) == "All current."


def test_approving_posts_go_and_closes_the_proposal(dana, bot, room):
    def agent():
        bot.post(room, PROPOSAL)
        go = bot.wait_for(room, lambda message: message.text == "go 12")
        bot.post(room, "Restarted.", reply_to=go.id)

    snag = Snag(dana, room)
    with ThreadPoolExecutor() as pool:
        pool.submit(agent)
        proposal = snag.wait_for_proposal()

        assert snag.proposals() == {12: proposal}
        assert snag.approve(12) == "Restarted."
        assert snag.proposals() == {}


def test_a_proposal_that_has_left_the_window_is_not_seen(dana, bot, room, monkeypatch):
    monkeypatch.setattr("tests.support.doubles.snag.WINDOW", 2)
    proposal = bot.post(room, PROPOSAL)
    dana.react(room, proposal.id, "👍")
    dana.post(room, "hm")

    with pytest.raises(AssertionError, match="no open proposal"):
        Snag(dana, room).wait_for_proposal(timeout=0)


def test_notices_start_when_the_room_is_linked_and_are_never_the_users_own(dana, bot, room):
    bot.post(room, "Done: old news")
    snag = Snag(dana, room)
    dana.post(room, "Done: my own")
    bot.post(room, "Done: backups\n2 more done.")

    assert snag.wait_for_notice("more") == "2 more done."
    assert snag.notices() == ["Done: backups", "2 more done."]
