"""The one place where the catalogue's English is asserted: every entry, rendered with sample arguments.

After a change of wording, renew the snapshot with `make snapshot`, and read its diff.
"""

import string
from pathlib import Path

from talkbridge.language import Message, catalogue, english

SNAPSHOT = Path(__file__).with_name("snapshot.txt")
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


def rendered():
    return "".join(
        f"{reason}: {english(message)}".replace("\n", "\n  | ").replace("| \n", "|\n") + "\n"
        for reason, entry in catalogue().entries.items()
        for message in samples(reason, entry)
    )


def test_the_catalogue_reads_as_its_snapshot_does():
    advice = "If the change is meant, run `make snapshot`."
    assert rendered().splitlines() == SNAPSHOT.read_text("utf-8").splitlines(), advice


if __name__ == "__main__":
    SNAPSHOT.write_text(rendered(), "utf-8")
