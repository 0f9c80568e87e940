"""The rules for a decision. Every channel goes through them, and none repeats them."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from talkbridge.access import Access
from talkbridge.common.clock import MINUTE
from talkbridge.config import Config
from talkbridge.config.values import is_same_user
from talkbridge.language import Message, Text, english
from talkbridge.store.origin import Person
from talkbridge.store.proposals import StoredProposal

Verb = Literal["approve", "hold", "deny", "stop"]  # "stop" is a deny that also ends a running action

APPROVAL_VALID_FOR = 10 * MINUTE  # the situation may have changed after that


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """A person's approve, hold, deny or stop, with all that the channel knows of how it was given."""

    number: int
    verb: Verb
    person: Person
    channel: str
    at: float
    room: str | None = None
    """Where it was said. None is the phone, which may decide a proposal from anywhere."""
    message_id: int | None = None
    """The message that an answer to it replies to."""
    row_id: int | None = None
    """The message or reaction that gave it."""
    is_one_of_many: bool = False
    """That row decides other proposals too."""
    phrase: str = ""
    """What was said for an approval's confirm phrase."""
    reason: str = ""
    """The words that followed a deny."""
    asserted: bool = False
    """A signed assertion stands in for the confirm phrase."""
    face_id: bool = False
    driving: bool = False
    objection: Text | None = None
    """A reason to refuse that only the channel can see, such as an edited message."""

    @property
    def user(self) -> str:
        return self.person.id

    @property
    def who(self) -> str:
        return self.person.label


class Refusal(Enum):
    """Why a decision does not count."""

    UNKNOWN = auto()
    MOVED = auto()
    NOT_APPROVER = auto()
    OWN = auto()
    DECIDED = auto()
    EXPIRED = auto()
    WITHDRAWN = auto()
    AGAIN = auto()
    OBJECTION = auto()
    LATE = auto()
    ABRIDGED = auto()
    DRIVING = auto()
    FACE_ID = auto()
    PHRASE = auto()

    @property
    def text(self) -> Message:
        return Message(f"refusal.{self.name.lower()}")


class Refused(Exception):
    """A decision changed nothing. `text` tells the person why."""

    def __init__(self, refusal: Refusal, decision: Decision) -> None:
        self.text: Text = (refusal is Refusal.OBJECTION and decision.objection) or refusal.text
        super().__init__(english(self.text))
        self.refusal = refusal
        self.leaves_doubt = (
            refusal is Refusal.OBJECTION and decision.verb in ("deny", "stop") and decision.row_id is not None
        )
        """Whether the approver may have meant this deny. The proposal is then withdrawn, to be safe."""


def needs_face_id(proposal: StoredProposal, config: Config) -> bool:
    """Whether the proposal's class needs Face ID. That applies only to users who have had an active phone."""
    return proposal.approval_class in config.agents[proposal.agent].face_id


def judge(
    decision: Decision,
    proposal: StoredProposal | None,
    access: Access,
    *,
    now: float,
    has_had_phone: bool,
    is_running: bool,
    approved_by: Collection[str],
) -> Refusal | None:
    """Why the decision does not count, or None if it does.

    `has_had_phone` says that the user has ever had an active phone. `is_running` says that the action has
    begun and has not returned.
    """
    if not proposal or decision.room not in (None, proposal.room, proposal.moved_from):
        return Refusal.UNKNOWN
    halts = decision.verb in ("deny", "stop")
    rules = proposal.rules_to_deny if halts else [proposal.rule]
    if not (rules := [rule for rule in rules if decision.room in (None, rule.room)]):
        return Refusal.MOVED
    if not any(access.may_decide(decision.user, rule) for rule in rules):
        return Refusal.NOT_APPROVER
    # A room is read late after downtime, so a deny there still stops an action that has not begun.
    in_time_to_stop = (halts and decision.room and proposal.state == "approved") or (
        decision.verb == "stop" and is_running
    )
    # Our clock may be wrong, and the proposal live on, so a deny still counts until it has really ended.
    is_overdue = proposal.is_open and not proposal.is_approvable_at(now) and not halts
    if proposal.state == "expired" or is_overdue:
        return Refusal.EXPIRED
    if not proposal.is_open and not in_time_to_stop:
        return Refusal.WITHDRAWN if proposal.state == "withdrawn" else Refusal.DECIDED
    if decision.verb == "approve" and not access.may_approve(decision.user, proposal.rule):
        return Refusal.OWN  # ahead of an objection, whose hint on how to approve would mislead
    if decision.objection:
        return Refusal.OBJECTION
    if decision.verb != "approve":
        return None
    if any(is_same_user(decision.user, user) for user in approved_by):
        return Refusal.AGAIN
    if now - decision.at > APPROVAL_VALID_FOR:
        return Refusal.LATE
    if proposal.abridged and not decision.room:  # a phone is not given the file
        return Refusal.ABRIDGED
    if proposal.approval_class == "destructive" and decision.driving:
        return Refusal.DRIVING
    if has_had_phone and needs_face_id(proposal, access.config) and not decision.face_id:
        return Refusal.FACE_ID
    confirmed = decision.asserted or proposal.is_confirmed_by(decision.phrase)
    return None if confirmed or proposal.approval_class == "routine" else Refusal.PHRASE
