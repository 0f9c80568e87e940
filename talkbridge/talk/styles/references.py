"""A message's `referenceId`. Nobody can edit it, so it is how the bridge knows its own posts again."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

# Snag does not take a message with either prefix for the answer.
CARD = "agent-card:"
CONFIRMATION = "agent-confirm:"

Subject = Literal["proposal", "ending", "awaited", "delay", "relay"]
"""With "awaited" the message's request waits for a proposal, and with "delay" for a file."""

_SUBJECTS: dict[str, Subject] = {each[0]: each for each in get_args(Subject)}
_FORM = re.compile(
    rf"({CARD}|{CONFIRMATION}|)talkbridge-([0-9a-f]{{32}})(?:-([peadr])([0-9]{{1,8}})(?:\+([0-9a-f]{{1,10}}))?)?"
)


@dataclass(frozen=True, slots=True)
class Reference:
    """A post's key, and what its message is about. As text it has at most 64 bytes, where Talk cuts it."""

    key: str
    prefix: str = ""
    about: Subject | None = None
    number: int = 0
    others: tuple[int, ...] = ()
    """The further proposals. As text they are a bit for each number that follows `number`."""

    def __str__(self) -> str:
        bits = sum(1 << (other - self.number - 1) for other in self.others)
        subject = f"-{self.about[0]}{self.number}" + (f"+{bits:x}" if bits else "") if self.about else ""
        return f"{self.prefix}talkbridge-{self.key}{subject}"


def read_reference(text: str) -> Reference | None:
    """The parts of a `referenceId`. None unless this or another talkbridge made it."""
    if not (match := _FORM.fullmatch(text)):
        return None
    if not match[3]:
        return Reference(match[2], match[1])
    number, bits = int(match[4]), int(match[5] or "0", 16)
    others = tuple(number + 1 + place for place in range(bits.bit_length()) if bits >> place & 1)
    return Reference(match[2], match[1], _SUBJECTS[match[3]], number, others)
