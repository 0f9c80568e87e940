"""The catalogue and the code agree, and a message keeps its meaning in the store."""

import ast
import json
from pathlib import Path

import pytest

import talkbridge
from talkbridge.language import Catalogue, Message, catalogue
from talkbridge.language.message import from_json, to_json
from tests.support.saying import placeholders

PACKAGE = Path(talkbridge.__file__).parent


def messages_in_the_code():
    """Each `Message(...)` with a literal reason: its place, the entries that it may name, its arguments."""
    for file in PACKAGE.rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_text())):
            if not (isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Message"):
                continue
            match call.args[0]:
                case ast.Constant(reason):
                    reasons = {reason}
                case ast.JoinedStr([ast.Constant(prefix), *_]):
                    reasons = {reason for reason in catalogue().entries if reason.startswith(prefix)}
                case _:
                    continue
            yield f"{file.name}:{call.lineno}", reasons, {keyword.arg for keyword in call.keywords}


@pytest.mark.slow
def test_every_message_has_an_entry_and_every_entry_a_message():
    entries, used = catalogue().entries, set()
    for place, reasons, arguments in messages_in_the_code():
        assert reasons, place
        assert reasons <= entries.keys(), place
        assert set().union(*(placeholders(entries[reason]) for reason in reasons)) == arguments, place
        used |= reasons
    assert entries.keys() - used == set()


@pytest.fixture
def toy(tmp_path):
    file = tmp_path / "toy.toml"
    file.write_text("""
        language = {plural = "n > 1", thousands = ".", decimal = ",", semicolon = " ; "}
        list = {and = "{first} & {last}"}
        [toy]
        files = ["{count} file", "{count:,} files"]
        quote = "<{text:sentence}>"
        names = "{names:and}"
        lines = "{names:lines}"
        parts = "{names:semicolons}: {size:,}"
    """)
    return Catalogue(file)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{someone's} own words", "{someone's} own words"),
        (Message("toy.files", count=0), "0 file"),
        (Message("toy.files", count=1200), "1.200 files"),
        (Message("toy.quote", text="{count} {0.__class__}"), "<{count} {0.__class__}.>"),
        (Message("toy.quote", text=Message("toy.files", count=2)), "<2 files.>"),
        (Message("toy.names", names=["a"]), "a"),
        (Message("toy.names", names=["a", "b", Message("toy.files", count=1)]), "a, b & 1 file"),
        (Message("toy.lines", names=["a", "", "b"]), "a\nb"),
        (Message("toy.parts", names=["a", "b"], size=1200.5), "a ; b: 1.200,5"),
    ],
)
def test_a_text_has_the_same_words_before_and_after_it_is_stored(toy, text, words):
    stored = from_json(json.loads(json.dumps(to_json(text))))
    assert stored == text
    assert toy.render(stored) == words
