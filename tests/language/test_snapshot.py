"""The one place where a catalogue's words are asserted: every entry, rendered with sample arguments.

After a change of wording, renew the snapshots with `make snapshot`, and read their diff.
"""

import string
from pathlib import Path

import pytest

from talkbridge.language import Message, catalogue
from talkbridge.language.catalogue import FILES

LIST_FORMATS = ("and", "or", "spaces", "lines", "paragraphs", "semicolons")
NUMBER_FORMATS = {",": 1200, "g": 2.5, "02d": 9}


def sample(name, how):
    """A value that suits the placeholder's format, and that shows the placeholder's name where it can."""
    if how in LIST_FORMATS:
        return [f"<{name} {number}>" for number in (1, 2, 3)]
    return NUMBER_FORMATS.get(how, f"<{name}>")


def samples(reason, entry):
    """A message for the entry, or one for the singular and one for the plural."""
    forms = [entry] if isinstance(entry, str) else entry
    fields = (field for form in forms for field in string.Formatter().parse(form))
    arguments = {name: sample(name, how) for _, name, how, _ in fields if name}
    counts = [{}] if isinstance(entry, str) else [{"count": 1}, {"count": 3}]
    return [Message(reason, **arguments | count) for count in counts]


def snapshot(language):
    return Path(__file__).with_name("snapshot.txt" if language == "en" else f"snapshot.{language}.txt")


def rendered(language):
    words = catalogue(language)
    return "".join(
        f"{reason}: {words.render(message)}".replace("\n", "\n  | ").replace("| \n", "|\n") + "\n"
        for reason, entry in words.entries.items()
        for message in samples(reason, entry)
    )


@pytest.mark.parametrize("language", FILES)
def test_the_catalogue_reads_as_its_snapshot_does(language):
    advice = "If the change is meant, run `make snapshot`."
    assert rendered(language).splitlines() == snapshot(language).read_text("utf-8").splitlines(), advice


if __name__ == "__main__":
    for code in FILES:
        snapshot(code).write_text(rendered(code), "utf-8")
