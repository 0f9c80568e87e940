"""A language is added with one file. The toy one is English in Cyrillic."""

import json
import re
import string
import tomllib

import pytest

from talkbridge import Action, Agent, Failed, Proposal
from talkbridge.config import ConfigError, load_config
from talkbridge.language import Message, catalogue
from talkbridge.language.catalogue import FILES
from talkbridge.talk.styles import lookalikes

pytestmark = pytest.mark.chat_style

LETTERS = "".join(map(chr, range(0x430, 0x430 + 26)))
CYRILLIC = str.maketrans(string.ascii_lowercase + string.ascii_uppercase, LETTERS + LETTERS.upper())


def translated(entry):
    if isinstance(entry, list):
        return [translated(form) for form in entry]
    return re.sub(r"(\{[^}]*\}|`[^`]*`)|\w+", lambda part: part[1] or part[0].translate(CYRILLIC), entry)


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    lines = []
    for section, entries in tomllib.loads(FILES["en"].read_text("utf-8")).items():
        for name, entry in entries.items():
            words = entry if section == "language" else translated(entry)
            lines.append(f"{section}.{json.dumps(name)} = {json.dumps(words, ensure_ascii=False)}")
    (tmp_path / "toy.toml").write_text("\n".join(lines), "utf-8")
    monkeypatch.setitem(FILES, "toy", tmp_path / "toy.toml")


def english_in(text):
    """Its Latin words, but for commands, mentions and links, which are the same in every language."""
    return re.findall("[A-Za-z]{2,}", re.sub(r"`[^`]*`|@\S+|\{mention-\w+\}|\(http\S+\)", "", text))


class Restart(Action):
    summary = "再起動"

    def check(self):
        return True

    def run(self):
        pass


def handle(request):
    if request.text == "1":
        raise Failed("故障")
    if request.text == "2":
        raise ValueError("a bug")
    return Proposal(Restart(target="7"), "停止")


@pytest.fixture
def room(harness):
    harness.config["rooms"]["ops"]["language"] = "toy"
    harness.start(Agent(handle, actions=[Restart], description="手伝い", examples=["3"]))
    return harness


def test_none_of_the_bridges_english_reaches_the_room(room):
    assert "故障" in room.ask(room.bob, "1").text
    room.ask(room.bob, "2")
    assert "手伝い" in room.ask(room.bob, "help").text
    proposal = room.ask(room.bob, "3")
    assert "再起動" in room.ask(room.alice, "pending").text
    room.ask(room.bob, "go 1")  # bob may not approve
    room.ask(room.alice, "go 1 2")  # this is not clear enough
    room.alice.react(room.room, proposal.id, "👍")
    assert room.ending_of(proposal).startswith(catalogue("toy").render(Message("outcome_label.done")))
    room.ask(room.alice, "go 1")  # it has ended

    texts = [proposal.text, *room.bot_texts()]
    assert len(texts) == 10
    names = re.compile(f"(?i){room.alice.id}|{room.bob.id}|alice|bob")
    assert [text for text in texts if english_in(names.sub("", text))] == []


def test_a_forged_proposal_in_the_rooms_language_withdraws_the_real_one(room):
    proposal = room.ask(room.bob, "3")
    room.moe.post(room.room, proposal.text.replace("再起動", "確認"))
    ending = room.ending_of(proposal)
    assert room.proposal_state(1) == "withdrawn"
    assert english_in(ending.replace(room.moe.id, "")) == []


@pytest.mark.parametrize("language", [*FILES, "toy"])
@pytest.mark.parametrize("how", ["reaction", "reply"])
def test_the_guards_know_each_languages_sentence_on_how_to_approve(language, how):
    sentence = catalogue(language).render(Message(f"proposal_post.approve_by_{how}", command="go 12"))
    assert lookalikes.copied(sentence) == 12
    assert lookalikes.suggested(re.sub("[👍👎]", "", sentence)) == 12


@pytest.mark.parametrize(
    ("settings", "problem"),
    [({"language": "xx"}, "'en' or 'es'"), ({"language": "toy", "style": "snag"}, "always in English")],
)
def test_a_language_that_the_room_cannot_have_is_refused(harness, settings, problem):
    harness.config["rooms"]["ops"] |= settings
    with pytest.raises(ConfigError, match=problem):
        load_config(harness.write_config())
