"""What a row means, going by the row alone. This is the first of the three steps in `inbox.py`."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from talkbridge.language.catalogue import ENGLISH
from talkbridge.language.typed import plain_words, translated_words
from talkbridge.talk.client.models import Row
from talkbridge.talk.styles.phrases import (
    LONGEST_COMMAND,
    CommandName,
    Phrase,
    Vote,
    more_denied,
    read_all,
    read_answer,
    read_command,
    read_decision,
    read_reaction,
    several_approved,
)
from talkbridge.talk.styles.references import read_reference


@dataclass(frozen=True, slots=True)
class Wording:
    """A person's text, and each way in which it can be understood other than as a request.

    Which of them applies depends on the proposals and tasks of the moment.
    """

    text: str
    language: str = ENGLISH
    """The language in which its writer is answered."""
    command: CommandName | None = None
    """`help`, `pending`, `new`, `stop` or a form of `go all`, as the whole message."""
    stop_number: int | None = None
    """The number in `stop N`."""
    phrase: Phrase | None = None
    """Whatever could be meant as `go N` or `deny N`."""
    more_denied: tuple[int, ...] = ()
    """The further numbers in `deny 5, 6 and 7`."""
    approved: tuple[int, ...] = ()
    """All the numbers in `go 8, 9` or `go 8-10`."""
    means_all: bool = False
    """Whether it is `go all` or `deny all`, beyond doubt."""
    answer: tuple[Vote, str] | None = None
    """A yes, or a no with the reason that follows it."""
    is_runbook: bool = False
    """Whether it names a runbook, so that it is none of the bridge's translated commands."""

    @property
    def bare_answer(self) -> Vote | None:
        """A yes or a no with no other words."""
        return self.answer[0] if self.answer and not self.answer[1] and not self.means_all else None

    @property
    def numbers(self) -> list[int]:
        """The numbers of the proposals that it may name."""
        first = self.phrase.number if self.phrase else None
        named = (self.stop_number, first, *self.more_denied, *self.approved)
        return [number for number in named if number is not None]


def read_wording(text: str, language: str = ENGLISH) -> Wording:
    command, stop_number = read_command(text, language) or (None, None)
    phrase, about_all = read_decision(text, language=language), read_all(text)
    return Wording(
        text,
        language,
        command="all" if about_all else command if stop_number is None else None,
        stop_number=stop_number,
        phrase=phrase,
        more_denied=tuple(more_denied(phrase)) if phrase else (),
        approved=tuple(several_approved(text)),
        means_all=bool(about_all and about_all[1]),
        answer=(about_all[0], "") if about_all and about_all[1] else read_answer(text, language),
    )


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a row means. Each subclass is a kind that the bridge acts on, and any other row is a plain one."""

    row: Row
    text: str
    """The words that it shows: its own, or those of the message that it reports as edited."""


@dataclass(frozen=True, slots=True)
class PersonMessage(Meaning):
    """Something that a person wrote or recorded: a request, a command, a decision or none of those."""

    wording: Wording
    is_addressed: bool
    """Whether it is for the bot, by the room's `respond` setting."""

    @property
    def has_slash(self) -> bool:
        """Whether it starts with a slash, with which a command needs no mention."""
        return self.text.lstrip().startswith("/")

    @property
    def may_be_answered(self) -> bool:
        """False for people's talk among themselves, whose writers the bridge need know nothing about."""
        wording = self.wording
        is_read = wording.command or wording.numbers or wording.answer
        return bool(self.is_addressed or is_read or self.row.quoted or self.has_slash)

    def heard_in(self, language: str, runbooks: Collection[str] = ()) -> "PersonMessage":
        """The message of someone who is answered in this language. No translated word hides a runbook."""
        wording = self.wording if language == self.wording.language else read_wording(self.text, language)
        if _names_a_runbook(self.text, runbooks):
            wording = Wording(
                self.text, language, answer=wording.answer if self.row.quoted else None, is_runbook=True
            )
        return self if wording is self.wording else replace(self, wording=wording)


def _names_a_runbook(text: str, runbooks: Collection[str]) -> bool:
    """Whether the text starts with the name of a runbook that is also a translated word, such as `halt`."""
    said = plain_words(text[:LONGEST_COMMAND]) if runbooks else ""
    if said.partition(" ")[0] not in translated_words():
        return False
    return any(f"{said} ".startswith(f"{plain_words(name)} ") for name in runbooks)


@dataclass(frozen=True, slots=True)
class Reaction(Meaning):
    """A person's reaction to the message `row.parent`."""

    vote: Vote | None


@dataclass(frozen=True, slots=True)
class ReactionRemoved(Meaning):
    """A person removed a reaction. Talk does not say which."""


@dataclass(frozen=True, slots=True)
class MessageChanged(Meaning):
    """A message was edited or deleted."""

    changed: Row
    """The message as it stands now."""
    edited: PersonMessage | None
    """What it now means, if it is a person's and was edited."""


@dataclass(frozen=True, slots=True)
class HistoryCleared(Meaning):
    """A moderator deleted every earlier message."""


@dataclass(frozen=True, slots=True)
class MemberChanged(Meaning):
    """A user joined or left, which may be because their account has changed."""

    user: str | None
    """None for a deleted account, whose id Talk no longer gives."""


@dataclass(frozen=True, slots=True)
class FileGone(Meaning):
    """A request whose file has gone. Talk 19 turns it into a system message, which takes no reply."""


@dataclass(frozen=True, slots=True)
class OwnRow(Meaning):
    """A post or a reaction of the bot's."""


def interpret(row: Row, bot: str, respond: str = "mention") -> Meaning:
    """What the row means to the bot with this user id, in a room with this `respond` setting."""
    event, member = row.system_message, row.parameters.get("user", {})
    if event in ("message_edited", "message_deleted") and row.parent:
        now = interpret(row.parent, bot, respond)
        edited = now if event == "message_edited" and isinstance(now, PersonMessage) else None
        return MessageChanged(row, now.text, row.parent, edited)
    if event == "history_cleared":
        return HistoryCleared(row, "")
    if event in ("user_added", "user_removed") and member.get("type") == "user":
        return MemberChanged(row, "", str(member.get("id")))
    if event in ("user_added", "user_removed") and member.get("id") == "deleted_users":
        return MemberChanged(row, "", None)
    text = row.text(addressed_to=bot) if row.is_said else ""
    if row.actor == bot:
        return OwnRow(row, text)
    if event == "reaction_revoked":
        return ReactionRemoved(row, "")
    if event == "file_shared" and respond == "always":
        return FileGone(row, "")
    if read_reference(row.reference_id):  # another bridge's post: two that answered each other would not stop
        return Meaning(row, text)
    if row.reaction:
        return Reaction(row, "", read_reaction(row.reaction))
    if row.is_said:
        return PersonMessage(row, text, read_wording(text), row.is_for(bot, respond))
    return Meaning(row, "")
