"""A `Dialogue` shows what a room on the simulator does, and gives its agent the same requests."""

import re

import pytest

from talkbridge import Agent, Ask, Card, Confirmation, Failed, File, Notice, Proposal
from tests.support.harness import simulated
from tests.support.saying import saying

AWKWARD = {
    "mentions": ['@all and @alice, @"bob", @nobody and @dataclass'],
    "code": ["```python\n@dataclass\nclass A: ...\n```\n`@all`"],
    "markup": ["  **bold** _x_ [link](https://example.com) <b> {actor} {file}  "],
    "controls": ["a\0b \u202e c \x1b[1m \ud800"],
    "slash": ["/help"],
    "nothing": [""],
    "long": ["word " * 9000],
    "like a proposal": ["7: restart it for web-1 - down. Verify: up. Reply go 7"],
    "like an outcome": ["1: done"],
    "card": [Card("@all\nsecond line"), Confirmation("@alice saved"), "and a reply"],
    "long notice": [Notice("@all " + "disk full\n" * 200, ok=False)],
    "burst": [Notice(f"run {count}") for count in range(12)],
    "file": [File("../@all report.part", b"1,2", caption="for @all")],
    "long caption": [File("a.txt", b"1", caption="é" * 8000)],
    "question": [Ask("@all which?", choices=["@alice", "**b**"])],
}


def awkward_agent(ops, heard):
    def handle(request):
        heard.append((request.user, request.text))
        if request.text == "fail":
            raise Failed("@all it **broke**")
        if action := ops.actions.get(request.text):
            return Proposal(action(target="@all `web`"), evidence="@alice\n# it is down")
        return AWKWARD.get(request.text, "ok")

    return Agent(handle, actions=list(ops.actions.values()))


def shown_by_a_dialogue(chat, lines):
    """The texts that the bot posted, in order. The name of a file comes before its caption."""
    for user, text in lines:
        transcript = chat.say(text, user=user).transcript
    posts = [line.partition("]: ")[2] for line in transcript if line.startswith("bot [")]
    return [re.sub(r'@"(\w+)"', r"@\1", text.replace("\n      ", "\n")) for text in posts]


def shown_by_a_room(harness, lines):
    """The same for a room, where an edit counts as a post of the new text."""
    shown, seen = [], 0
    for user, text in lines:
        harness.wait_until_read(getattr(harness, user).post(harness.room, text))
        harness.wait_for_store(lambda store: not store.rooms.with_decisions())
        harness.wait_until_idle()
        rows = {row.id: row for row in harness.moe.history(harness.room)}
        for row in rows.values():
            if row.id > seen and row.actor_id == harness.bot.id and row.system in ("", "message_edited"):
                shown.append(as_drawn(rows[row.parent_id] if row.system else row))
        seen = max(rows)
    return shown


def as_drawn(row):
    text = re.sub(r"\{(mention-\w+)\}", lambda found: "@" + row.parameters[found[1]]["id"], row.text)
    if file := row.parameters.get("file"):
        return f"{file['name']} {text.removesuffix('{file}')}".strip()
    return text


@pytest.fixture(params=["snag", "chat"])
def compare(request, dialogue, clock, tmp_path, ops):
    """Says the lines in both places, checks that the two agree, and returns what they showed."""

    def compare(lines):
        heard_in_dialogue, heard_in_room = [], []
        chat = dialogue(awkward_agent(ops, heard_in_dialogue), style=request.param)
        with simulated(clock, tmp_path, names=("alice", "bob", "moe", "bot"), now=clock.now) as harness:
            harness.config["rooms"]["ops"]["style"] = request.param
            harness.start(awkward_agent(ops, heard_in_room), users=["alice", "bob"])
            shown = shown_by_a_room(harness, lines)
        assert shown_by_a_dialogue(chat, lines) == shown
        assert heard_in_dialogue == heard_in_room
        return shown

    return compare


@pytest.mark.slow
def test_awkward_outputs(compare):
    shown = compare([("bob", text) for text in ("fail", *AWKWARD)])
    assert len(shown) > len(AWKWARD)
    assert "@all" not in shown[1]


def test_commands_and_strangers(compare):
    shown = compare(
        [("moe", "hello"), ("bob", "help"), ("bob", " stop "), ("bob", "go 9"), ("bob", "pending")]
    )
    assert any(saying("refusal.unknown") in text for text in shown)


def test_a_proposal_that_is_refused_and_then_denied(compare):
    shown = compare([("bob", "restart"), ("bob", "go 1"), ("alice", "deny 1 not @all")])
    assert any(saying("refusal.not_approver") in text for text in shown)
