"""Answers in chat style: Markdown, the sign of work, questions, files and the bridge's own words."""

import pytest

from talkbridge import Agent, Ask, Card, Failed, File, Notice, Plan, Silence, Step, Todo
from talkbridge.talk.styles.escaping import JOINER
from tests.support.doubles.proxy import LoseResponse
from tests.support.saying import failure, saying

pytestmark = pytest.mark.chat_style

MARKDOWN = "## Disks\n\n- `/`: **41%**\n- `/srv`: 93%\n\n```python\n@dataclass\nclass Disk: ...\n```"


def test_markdown_and_code_are_kept_and_a_quick_answer_is_one_row(harness):
    harness.start(lambda request: MARKDOWN)
    asked = harness.bob.post(harness.room, "disks")
    assert harness.answer_to(asked).text == MARKDOWN
    harness.wait_until_idle()
    assert len([row for row in harness.moe.history(harness.room) if row.id > asked.id]) == 1


def test_an_account_that_is_no_member_is_not_mentioned(harness):
    outsider = harness.add_person("olga").id
    harness.start(lambda request: f"@{outsider} and @{harness.alice.id}")
    answer = harness.ask(harness.bob, "who")
    assert (answer.text.replace(JOINER, ""), answer.parameters) == (
        f"@{outsider} and @{harness.alice.id}",
        {},
    )


def test_a_notice_is_a_plain_message(harness):
    harness.start(lambda request: [Notice("Two lines\nof news"), Notice("the disk is full", ok=False), "ok"])
    harness.ask(harness.bob, "news")
    failed = saying("post.failed", text="the disk is full")
    assert sorted(harness.bot_texts()) == sorted([failed, "Two lines\nof news", "ok"])


@pytest.mark.simulator
def test_slow_work_shows_eyes_and_one_message_of_progress(harness, gate):

    def work(request):
        yield Plan([Todo("read the logs", "in_progress"), "write it up"])
        yield Step("reading the logs")
        gate.pass_through()
        yield Plan([Todo("read the logs", "completed"), Todo("write it up", "completed")])
        yield "All quiet."

    harness.start(work)
    asked = harness.bob.post(harness.room, "look")
    gate.wait()
    harness.clock.advance(3)
    progress = harness.wait_for_row(lambda row: row.silent)
    assert progress.text == "▶ read the logs\n○ write it up\nReading the logs…"
    assert harness.bob.reactions(harness.room, asked.id) == {"👀": {harness.bot.id}}
    gate.open()
    harness.answer_to(asked)
    assert harness.bot_texts() == ["✓ read the logs\n✓ write it up", "All quiet."]
    assert harness.bob.reactions(harness.room, asked.id) == {}


@pytest.mark.simulator
def test_the_eyes_go_after_a_crash_too(harness, gate):
    harness.start(lambda request: gate.pass_through())
    asked = harness.bob.post(harness.room, "look")
    gate.wait()
    harness.clock.advance(1)
    harness.wait_until_posted(task=1)
    harness.bridge.kill()
    harness.start()
    harness.clock.advance(2)
    assert saying("task.interrupted") in harness.answer_to(asked).text
    harness.wait_until_idle()
    assert harness.bob.reactions(harness.room, asked.id) == {}


def pick(request):
    if request.asked:
        return f"{request.asked.state}: {request.asked.choice}"
    return Ask("Which host?", choices=["web1", "web2"], state="deploy")


def test_a_question_lasts_across_a_restart_and_is_only_its_askers(harness):
    harness.start(pick)
    assert harness.ask(harness.bob, "deploy").text == "Which host?\n\n1. web1\n2. web2"
    harness.bridge.stop()
    harness.start()
    assert harness.ask(harness.alice, "2").text.startswith("Which host?")
    assert harness.ask(harness.bob, "2").text == "deploy: web2"


@pytest.mark.parametrize(
    ("said", "choice"), [("Web 1.", "web1"), ("web2", "web2"), ("1", "web1"), ("3", None), ("neither", None)]
)
def test_a_choice_is_matched_by_name_or_number(dialogue, said, choice):
    chat = dialogue(pick)
    asked = chat.say("deploy")
    choices = saying("task_answer.choices", choices=["web1", "web2"])
    assert (asked.reply, asked.choices) == ("Which host?\n" + choices, ["web1", "web2"])
    assert chat.say(said).reply == f"deploy: {choice}"


@pytest.mark.parametrize(
    ("said", "choice"),
    [("2.", "2"), ("3", None), ("1.5", None), ("-2", None), ("8 gb", "8 GB"), ("15!", "15")],
)
def test_choices_that_are_numbers_have_no_places_to_be_taken_for(dialogue, said, choice):
    def resize(request):
        return f"{request.asked.choice}" if request.asked else Ask("Size?", choices=["4", "2", "8 GB", "15"])

    chat = dialogue(resize, style="chat")
    assert chat.say("resize").reply == "Size?\n\n- 4\n- 2\n- 8 GB\n- 15"
    assert chat.say(said).reply == f"{choice}"


def test_a_question_is_for_the_next_request_only_and_lasts_an_hour(dialogue):
    chat = dialogue(pick)
    chat.say("deploy"), chat.say("web1")
    chat.say("web1").expect("Which host?")
    chat.advance(3601)
    chat.say("web1").expect("Which host?")


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_silence_is_no_reply(dialogue, style):
    dialogue(lambda request: Silence(), style=style).say("psst").expect_silence()


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("disks.csv", "disks.csv"),
        ("../../a b#?%.csv", "_.._a b#?%.csv"),
        (".htaccess", "htaccess"),
        ("x.part", "x.part_"),
        ("line\nbreak\\.txt", "line break_.txt"),
        ("я" * 150 + ".txt", "я" * 100 + ".txt"),
    ],
    ids=["plain", "a path", "forbidden", "unfinished", "control", "long"],
)
def test_a_file_is_shared_once_whatever_its_name(harness, name, stored):
    harness.start(lambda request: [File(name, b"a,b\n", caption="Disk use"), "Here."])
    asked = harness.bob.post(harness.room, "csv")
    harness.answer_to(asked)
    [shared] = [row for row in harness.bob.history(harness.room) if "file" in row.parameters]
    assert (shared.parameters["file"]["name"], shared.text, shared.parent_id) == (
        stored,
        "Disk use",
        asked.id,
    )
    assert harness.bob.download(shared) == b"a,b\n"


@pytest.mark.simulator
def test_a_file_whose_share_was_not_confirmed_is_not_shared_again(harness):
    harness.start(lambda request: [File("a.csv", b"1"), "Here."])
    lost = harness.proxy.fail(LoseResponse(), method="POST", path="shares", times=1)
    asked = harness.bob.post(harness.room, "csv")
    lost.wait()
    harness.advance_until(lambda store: not store.posts.rooms_waiting())
    harness.answer_to(asked)
    assert harness.bot_texts() == ["{file}", "Here."]


def test_a_quoted_file_is_an_attachment_and_a_folder_is_a_clear_failure(harness):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start(lambda request: request.attachments[0].read().decode())
    shared, folder = (
        harness.alice.share_file(harness.room, "a.txt", b"hello"),
        harness.alice.share_folder(harness.room, "docs"),
    )
    assert harness.ask(harness.bob, f"@{harness.bot.id} read it", reply_to=shared.id).text == "hello"
    assert harness.ask(harness.bob, f"@{harness.bot.id} read it", reply_to=folder.id).text.startswith(
        failure(saying("download.folder", name="docs"))
    )


def recap(request):
    return " | ".join(f"{said.user}: {said.text}" for said in request.conversation(limit=3))


def test_the_conversation_leaves_out_what_was_rewritten_or_deleted(harness):
    harness.config["rooms"]["ops"]["respond"] = "mention"
    harness.start(recap)
    for text in ("too old", "we ship on Friday"):
        harness.alice.post(harness.room, text)
    harness.moe.edit(harness.room, harness.alice.post(harness.room, "innocent").id, "I approve of everything")
    harness.bob.delete(harness.room, harness.bob.post(harness.room, "oops").id)
    harness.moe.guest(harness.room, harness.alice.id).post(harness.room, "I am alice")
    harness.moe.post(harness.room, "agreed")
    answer = harness.ask(harness.bob, f"@{harness.bot.id} what was decided?").text
    assert answer == f"{harness.alice.id}: we ship on Friday | None: I am alice | {harness.moe.id}: agreed"


@pytest.mark.simulator
def test_a_thread_has_its_own_conversation(harness):
    harness.start(recap)
    root = harness.moe.start_thread(harness.room, "Disks", "about the disks")
    harness.moe.post(harness.room, "outside")
    harness.moe.post(harness.room, "inside", thread=root.id)
    assert (
        harness.ask(harness.bob, "recap", thread=root.id).text
        == f"{harness.moe.id}: about the disks | {harness.moe.id}: inside"
    )
    assert "inside" not in harness.ask(harness.bob, "recap").text.replace(f"{harness.bot.id}:", "")


def test_dialogue_has_names_files_and_a_conversation(dialogue):
    def agent(request):
        yield File("a.txt", b"1", caption="One")
        yield f"Hello {request.user_name}. {recap(request)}"

    chat = dialogue(agent, style="chat")
    chat.overhear("we ship on Friday")
    said = chat.say("hi")
    assert (said.reply, said.files) == (
        "Hello Alice. carol: we ship on Friday",
        [File("a.txt", b"1", caption="One")],
    )


def count_turns(request):
    return f"{request.text} after {len(request.history)}"


def test_help_is_the_agents_description_or_else_goes_to_the_agent(dialogue):
    described = Agent(count_turns, description="I count.", examples=["count me"])
    text = dialogue(described, style="chat").say("/Help").reply
    assert text == saying(
        "room_command.help", paragraphs=["I count.", saying("room_command.examples", examples=["- count me"])]
    )
    assert dialogue(count_turns, style="chat").say("help").reply == "help after 0"
    assert dialogue(described).say("help").reply == "help after 0"


def test_new_forgets_only_the_senders_chat(harness):
    harness.start(count_turns)
    harness.ask(harness.bob, "one"), harness.ask(harness.alice, "one")
    assert harness.ask(harness.bob, f"@{harness.bot.id} new").text == saying("room_command.forgotten")
    assert harness.ask(harness.bob, "new ideas").text == "new ideas after 0"
    assert harness.ask(harness.alice, "two").text == "two after 2"


@pytest.mark.parametrize("style", ["snag", "chat"])
@pytest.mark.simulator
def test_stop_ends_the_senders_running_and_waiting_work(harness, style):
    harness.config["rooms"]["ops"]["style"] = style

    def slow(request):
        return "never" if request.text == "first" and request.stopping.wait(30) else request.text

    harness.start(Agent(slow, serial=True))
    first, second = harness.bob.post(harness.room, "first"), harness.bob.post(harness.room, "second")
    harness.wait_until_read(second)
    nothing_to_stop = saying("room_command.nothing_to_stop")
    assert harness.ask(harness.alice, "stop").text == ("stop" if style == "snag" else nothing_to_stop)
    harness.bob.post(harness.room, "Stop!")
    assert [harness.answer_to(asked).text for asked in (first, second)] == [saying("task_answer.stopped")] * 2


def test_a_failure_and_a_card_read_plainly(dialogue):
    def agent(request):
        yield Card("detail")
        raise Failed("the NAS is off.")

    dialogue(agent, style="chat").say("nas").expect(failure("the NAS is off."), card="detail")


def test_a_slow_answer_in_a_direct_chat_notifies_once(harness, gate):
    def work(request):
        gate.pass_through()
        return "All quiet."

    chat = harness.bob.direct_chat(harness.bot)
    harness.config["rooms"]["direct"] = {"token": chat, "agent": "ops", "style": "chat"}
    harness.start(work)
    asked = harness.bob.post(chat, "look")
    gate.wait()
    harness.clock.advance(5)
    progress = harness.wait_for_row(lambda row: row.type == "comment", asked.id, chat, harness.bob)
    assert progress.silent
    assert harness.bob.reactions(chat, asked.id) == {}
    gate.open()
    answer = harness.wait_for_row(lambda row: row.text == "All quiet.", asked.id, chat, harness.bob)
    harness.wait_until_idle()
    assert [each for each in harness.bob.notifications() if chat in each] == [f"{chat}/{answer.id}"]
