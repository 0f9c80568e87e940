"""A private answer goes to the asker's direct chat, once, when others can read the room."""

import pytest

from talkbridge import Ask, Card, File, Reply
from talkbridge.store.backup import open_backup, open_snapshot
from tests.support.connecting import told
from tests.support.doubles.proxy import Answer, LoseResponse
from tests.support.saying import saying, starts

pytestmark = pytest.mark.chat_style

FORWARDED = saying("forwarded.answered")


def agent(request):
    if request.text == "what did you say?":
        yield repr([turn.text for turn in request.history])
    elif request.asked:
        yield f"chose {request.asked.choice}"
    else:
        yield Reply("", sensitivity="private")
        if "all" in request.text:
            yield Card("secret card")
        if "all" in request.text or "file" in request.text:
            yield File("secret.txt", b"secret bytes")
        yield Ask("secret question", choices=["red", "blue"]) if "all" in request.text else "secret answer"


@pytest.fixture
def harness(harness):
    harness.match_rooms("direct")
    harness.agents["ops"] = agent
    return harness


def in_direct_chat(harness):
    """The chat, and the bot's messages there once it has nothing left to do."""
    harness.wait_until_idle()
    rows = harness.bob.history(chat := harness.bob.direct_chat(harness.bot))
    return chat, [row for row in rows if row.actor_id == harness.bot.id and not row.system]


def test_a_card_a_file_and_a_question_all_go_there_and_can_be_followed_up(harness):
    harness.start()
    assert harness.ask(harness.bob, "tell me all").text == FORWARDED
    chat, (card, file, question) = in_direct_chat(harness)
    assert starts(card.text, saying("forwarded.asked", request="tell me all"))
    assert card.text.endswith("secret card")
    assert harness.bob.download(file) == b"secret bytes"
    assert question.text.startswith("secret question")
    assert harness.bot_texts() == [FORWARDED]
    assert harness.ask(harness.bob, "blue", chat).text == "chose blue"
    assert "secret question" in harness.ask(harness.bob, "what did you say?", chat).text
    assert harness.ask(harness.bob, "what did you say?").text == "[]"


@pytest.mark.simulator
@pytest.mark.parametrize(
    "change", [{"direct": None}, {"direct": {"style": "snag"}}, {"ops": {"style": "snag"}}]
)
def test_it_is_withheld_unless_both_rooms_are_served_in_chat_style(harness, change):
    [(name, settings)] = change.items()
    if settings:
        harness.config["rooms"][name] |= settings
    else:
        del harness.config["rooms"][name]
    harness.start()
    assert harness.ask(harness.bob, "tell me").text == saying("post.withheld")
    assert not in_direct_chat(harness)[1]


@pytest.mark.simulator
def test_a_deletion_in_the_group_reaches_an_answer_that_has_moved(harness):
    harness.start(
        lambda request: Reply(repr(request.history), sensitivity="private" if request.history else "personal")
    )
    first = harness.bob.post(harness.room, "my password is swordfish")
    harness.answer_to(first)
    harness.ask(harness.bob, "again")
    harness.bob.delete(harness.room, first.id)
    harness.wait_for_store(lambda store: store.tasks.get(2).erased)


@pytest.mark.simulator
def test_a_listed_direct_chat_gets_only_its_own_persons_answers(harness):
    chat = harness.bob.direct_chat(harness.bot)
    harness.bob.post(chat, "so that the bot is a member")
    harness.config["rooms"]["direct"] = {"token": chat, "agent": "ops", "style": "chat"}
    harness.start()
    assert harness.ask(harness.alice, "tell me").text == saying("post.withheld")
    assert harness.ask(harness.bob, "tell me").text == FORWARDED
    assert len(in_direct_chat(harness)[1]) == 1


@pytest.mark.simulator
def test_it_arrives_once_though_talks_answer_is_lost_and_the_bridge_is_killed(harness):
    harness.start()
    lost = harness.proxy.fail(LoseResponse(), "POST", "/chat/", "secret answer")
    request = harness.bob.post(harness.room, "tell me")
    lost.wait()
    harness.restart()
    harness.advance_until_sent()
    assert harness.replies_to(request) == [FORWARDED]
    assert len(in_direct_chat(harness)[1]) == 1


@pytest.mark.simulator
@pytest.mark.parametrize("held_up", ["/participants", "/chat/"], ids=["before its move", "after its move"])
@pytest.mark.parametrize("text", ["tell me", "a file"])
def test_it_arrives_once_after_a_restore_of_a_copy_in_which_it_waits(harness, tmp_path, held_up, text):
    harness.start()
    chat = harness.bob.direct_chat(harness.bot)
    harness.ask(harness.bob, "what did you say?", chat)
    method = "GET" if held_up == "/participants" else "POST"
    outage = harness.proxy.fail(Answer(503), method, held_up, times=None)
    request = harness.bob.post(harness.room, text)
    outage.wait()
    harness.wait_for_store(lambda _: harness.core.is_idle)
    with open_snapshot(harness.folder / "state") as snapshot:
        snapshot.save(tmp_path / "backup.db")
    outage.lift()
    harness.advance_until_sent()
    told(harness, harness.bob, chat, "secret answer")
    before = in_direct_chat(harness)[1]
    harness.bridge.kill()
    with open_backup(tmp_path / "backup.db") as backup:
        backup.restore(harness.folder / "state")
    harness.start()
    harness.advance_until_sent()
    assert in_direct_chat(harness)[1] == before
    assert harness.replies_to(request) == [FORWARDED]
