"""A room as its people read it."""

import re
from dataclasses import dataclass, field

from talkbridge.talk.styles.references import read_reference
from tests.support.simulator.nextcloud import Account, Message

_TARGET = re.compile(r"\bweb[0-9]+\b")


@dataclass(eq=False)
class Room:
    token: str
    style: str
    askers: list[Account]
    rows: list[Message] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(
            [f"Room {self.token}, {self.style}", *(f"{row.timestamp} {row}" for row in self.rows)]
        )

    def read_on(self) -> list[Message]:
        """The rows since the last read. It reads history, which Talk's poll cache leaves alone."""
        known, limit = self.rows[-1].id if self.rows else 0, 10
        while len(page := self.askers[0].history(self.token, limit)) >= limit and page[0].id > known:
            limit *= 4
        new = [row for row in page if row.id > known]
        self.rows += new
        return new

    def numbers_at(self, message_id: int | None) -> list[int]:
        """The numbers of the proposals that this message shows."""
        return [number for row in self.rows if row.id == message_id for number in numbers_in(row, "proposal")]

    def read_again(self) -> None:
        """Every row as it stands now, with its edits."""
        self.rows = self.askers[0].history(self.token)


def numbers_in(post: Message, about: str) -> list[int]:
    """The numbers that the bot's message is about, if it is a "proposal" or an "ending" as asked."""
    reference = read_reference(post.reference)
    return [reference.number, *reference.others] if reference and reference.about == about else []


def number_in(post: Message, about: str) -> int:
    """The first of `numbers_in`, or else 0."""
    return next(iter(numbers_in(post, about)), 0)


def target_in(text: str) -> str:
    return found[0] if (found := _TARGET.search(text)) else ""
