"""An answer leaves history and the store with the file or the colleague's message that it repeats."""

import pytest

from talkbridge.agents import openai
from tests.support.doubles.endpoint import calls, says
from tests.support.files import image

pytestmark = pytest.mark.chat_style

SECRET = "zebra7"


@pytest.fixture
def ask(harness, endpoint):
    harness.start(openai, options=endpoint.options | {"vision": True, "builtin": ["read_room"]})

    def ask(text, *script):
        endpoint.script = list(script)
        return harness.answer_to(harness.alice.post(harness.room, text))

    return ask


def kept(harness):
    """All that the store has of what the agent said."""
    sql = """SELECT answer FROM tasks UNION ALL SELECT round FROM tool_rounds
             UNION ALL SELECT words FROM task_sources"""
    with harness.store() as store:
        return " ".join(str(row[0]) for row in store.database.rows(sql))


@pytest.mark.parametrize(
    ("who", "name", "content"),
    [("alice", "a.txt", SECRET.encode()), ("moe", "a.txt", SECRET.encode()), ("moe", "a.png", image("PNG"))],
    ids=["one's own file", "a colleague's file", "a photo"],
)
def test_an_answer_goes_with_the_file_that_it_repeats(harness, ask, who, name, content):
    sender = getattr(harness, who)
    ask("hi", says("Unrelated."))
    shared = sender.share_file(harness.room, name, content)
    ask("what is it?", says(f"It is {SECRET}."))
    assert SECRET in kept(harness)
    sender.delete(harness.room, shared.id)
    ask("and now?")
    assert SECRET not in kept(harness)
    assert "Unrelated." in kept(harness)


@pytest.mark.parametrize("change", ["delete", "edit"])
def test_an_answer_goes_with_the_colleagues_words_that_it_repeats(harness, ask, change):
    said = harness.moe.post(harness.room, f"the password is {SECRET}")
    chatter = harness.moe.post(harness.room, "which password?")
    ask("what is it?", says(f"The password is {SECRET}."))
    harness.moe.delete(harness.room, chatter.id)  # its words are in a message that stays
    harness.moe.edit(harness.room, said.id, f"the password is {SECRET}, I think")
    ask("thanks", says("Welcome."))
    assert f"The password is {SECRET}." in kept(harness)
    getattr(harness.moe, change)(harness.room, said.id, *["the password is ***"] * (change == "edit"))
    ask("and now?")
    assert SECRET not in kept(harness)
    assert "Welcome." in kept(harness)


def test_a_tools_result_goes_with_the_message_that_it_lists(harness, ask):
    shared = [harness.moe.share_file(harness.room, f"{name}-list.txt", b"") for name in (SECRET, "b")]
    ask("open it", calls(("read_room", {"file": "list"})), says("Which?"))
    assert SECRET in kept(harness)
    harness.moe.delete(harness.room, shared[0].id)
    ask("and now?")
    assert SECRET not in kept(harness)


def test_an_answer_goes_if_its_file_is_deleted_while_the_model_writes(harness, ask):
    shared = harness.moe.share_file(harness.room, "a.txt", SECRET.encode())

    def delete_and_answer(body):
        harness.moe.delete(harness.room, shared.id)
        harness.wait_until_read(harness.moe.post(harness.room, "oops"))
        return says(f"It is {SECRET}.")

    ask("what is it?", delete_and_answer)
    assert SECRET not in kept(harness)
