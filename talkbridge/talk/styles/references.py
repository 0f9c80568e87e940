"""A message's `referenceId`. Nobody can edit it, so it is how the bridge knows its own posts again."""

import re
from dataclasses import dataclass
from typing import Literal

# Snag does not take a message with either prefix for the answer.
CARD = "agent-card:"
CONFIRMATION = "agent-confirm:"

Subject = Literal["proposal", "ending", "delay"]

_SUBJECTS: dict[str, Subject] = {"p": "proposal", "e": "ending", "d": "delay"}
_FORM = re.compile(rf"({CARD}|{CONFIRMATION}|)talkbridge-([0-9a-f]{{32}})(?:-([ped])([0-9]{{1,8}}))?")


@dataclass(frozen=True, slots=True)
class Reference:
    """A post's key, and what its message is about. As text it has at most 64 bytes, where Talk cuts it."""

    key: str
    prefix: str = ""
    about: Subject | None = None
    number: int = 0

    def __str__(self) -> str:
        return f"{self.prefix}talkbridge-{self.key}" + (
            f"-{self.about[0]}{self.number}" if self.about else ""
        )


def read_reference(text: str) -> Reference | None:
    """The parts of a `referenceId`. None unless this or another talkbridge made it."""
    if not (match := _FORM.fullmatch(text)):
        return None
    if not match[3]:
        return Reference(match[2], match[1])
    return Reference(match[2], match[1], _SUBJECTS[match[3]], int(match[4]))
