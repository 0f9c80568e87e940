"""Each conversation in the manual is what the real bridge says, in a simulated room."""

import os
import re
import textwrap
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from talkbridge.agents import openai, runbooks
from talkbridge.cli.service import template
from tests.docs.pages import PAGES, blocks, read_yaml, run_python
from tests.support.doubles.endpoint import calls as model_calls
from tests.support.doubles.endpoint import says
from tests.support.harness import simulated

BOT = "ops-bot"
INDENT = " " * 9
THUMB = "(reacts with 👍)"
REPLY = "(replies to the proposal) "
EDIT = "(edits the proposal to end) "


def conversation_in(page, bot=BOT):
    """Who says what. A line that is indented belongs to the one before."""
    transcripts = [text for text in blocks(page, "text") if re.search(rf"(?m)^{bot} ", text)]
    turns = re.findall(rf"(\S+) +(.*(?:\n{INDENT}.*)*)\n", "".join(transcripts))
    return [(speaker, text.replace(f"\n{INDENT}", "\n")) for speaker, text in turns]


def as_drawn(message):
    """As Talk draws it, less the blank lines."""
    text = re.sub(r"\{(mention-\w+)\}", lambda found: "@" + message.parameters[found[1]]["id"], message.text)
    return re.sub(r"\*\*|\\", "", text).replace("\n\n", "\n")


class Reader:
    """Plays the people of a page, under the names that they have there."""

    def __init__(self, harness):
        harness.use_chat_style()
        self.harness = harness
        self.people = {"alice": harness.alice, "bob": harness.bob, "dave": harness.moe}
        self._proposal = None
        self._read = 0

    def replay(self, page):
        conversation = conversation_in(page)
        assert conversation
        for speaker, text in conversation:
            if text.startswith(EDIT):
                assert self._ending() == text.removeprefix(EDIT)
            elif speaker == BOT:
                assert self._next_message() == text
            elif text == THUMB:
                self.people[speaker].react(self.harness.room, self._proposal.id, "👍")
            else:
                reply_to = self._proposal.id if text.startswith(REPLY) else None
                self.people[speaker].post(self.harness.room, text.removeprefix(REPLY), reply_to=reply_to)
        assert len(self.harness.bot_texts()) == sum(
            who == BOT and not text.startswith(EDIT) for who, text in conversation
        )

    def _ending(self):
        """The proposal's last line once it has ended. On a slow machine, an edit first says that it runs."""
        while True:
            row = self.harness.wait_for_row(lambda row: row.system == "message_edited", after=self._read)
            self._read = row.id
            line = as_drawn(self.harness.reread(self._proposal)).splitlines()[-1]
            if not line.startswith("⏳"):
                return line

    def _next_message(self):
        row = self.harness.wait_for_row(lambda row: not row.system, after=self._read)
        self._read = row.id
        if "To approve" in row.text:
            self._proposal = row
        return as_drawn(row)


@pytest.fixture
def reader(clock, tmp_path):
    with simulated(clock, tmp_path, names=("alice", "bob", "dave", BOT), now=clock.now) as harness:
        yield Reader(harness)


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The file in which a stand-in for systemctl records its arguments. It finds no unit active."""
    (tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n[ "$1" = restart ]\n')
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "calls"


def test_no_conversation_goes_unplayed():
    assert [page for page in PAGES if conversation_in(page)] == [
        "README.md",
        "docs/how-to-ask-before-acting.md",
        "docs/how-to-open-to-a-team.md",
        "docs/how-to-write-an-agent.md",
        "docs/rooms.md",
        "docs/tutorial.md",
    ]


@pytest.mark.parametrize("page", ["README.md", "docs/rooms.md"])
def test_a_restart(reader, calls, page):
    restart = {"run": ["systemctl", "restart", "{unit}"], "args": {"unit": {"choices": ["nginx"]}}}
    options = {"commands": {"restart": restart | {"approval": "routine"}}}
    reader.harness.start(runbooks, users=["bob"], approvers=["alice"], options=options)
    reader.replay(page)
    assert calls.read_text() == "restart nginx\n"


def test_the_readmes_assistant(dialogue, endpoint):
    """The model is scripted. The source and the confirmation are the bridge's."""
    (_, wish), (_, confirmation), (_, question), (_, answer) = conversation_in("README.md", "team-bot")
    options = endpoint.options | {"builtin": ["reminders"]}
    now = datetime(2027, 3, 26, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    chat = dialogue(openai, style="chat", options=options, documents={"Handbook": "everyone"}, now=now)
    chat.documents["Handbook/leave.md"] = b"# Leave\n\nEach year brings 30 days of leave."

    endpoint.script = [model_calls(("remind", {"text": "Call the bank", "day": "monday"}))]
    chat.say(wish).expect(confirmation=confirmation)
    endpoint.script = [says(answer.splitlines()[0])]
    reply = chat.say(question).reply.replace("\n\n", "\n")
    assert re.sub(r"invalid(.*/)\d+$", r"example.com\g<1>42", reply) == answer


@pytest.mark.slow
def test_the_tutorial(reader, tmp_path):
    written = textwrap.indent(template("runbooks.yaml"), "    ")
    added = textwrap.indent(*blocks("docs/tutorial.md", "yaml"), " " * 8)
    reader.harness.start(**read_yaml(written + added), users=["alice"])
    reader.replay("docs/tutorial.md")
    assert (tmp_path / "state/agents/ops/reports").is_dir()


def test_asking_a_question(reader):
    page = "docs/how-to-write-an-agent.md"
    reader.harness.start(run_python(page)["hosts"])
    reader.replay(page)


def test_asking_before_acting(reader, tmp_path):
    page = "docs/how-to-ask-before-acting.md"
    (tmp_path / "app.log").write_text("x" * 2000)
    reader.harness.start(run_python(page)["logs"], options={"folder": str(tmp_path)})
    reader.replay(page)
    assert (tmp_path / "app.log").read_text() == ""


def test_the_team(reader, calls):
    page = "docs/how-to-open-to-a-team.md"
    config = read_yaml(blocks(page, "yaml")[0])
    config["rooms"]["approvals"]["token"] = reader.harness.room
    reader.harness.config["rooms"] = config["rooms"]
    reader.harness.nextcloud.create_group("staff", reader.harness.bob)
    reader.harness.nextcloud.create_group("it", reader.harness.alice, reader.people["dave"])
    reader.harness.start(runbooks, **config["agents"]["ops"])
    direct = reader.harness.bob.direct_chat(reader.harness.bot)
    assert "asked for approval" in reader.harness.ask(reader.harness.bob, "restart nginx", direct).text
    reader.replay(page)
    assert reader.harness.bot_texts(direct, reader.harness.bob)[-1] == "restart finished."
    assert calls.read_text() == "restart nginx\n"
