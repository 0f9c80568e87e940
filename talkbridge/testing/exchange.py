"""What an agent said and did in one turn of a dialogue, and the checks that a test makes on it."""

from dataclasses import dataclass, field
from typing import Self

from talkbridge.sdk.action import ApprovalClass
from talkbridge.sdk.outputs import File, ToolUse, Usage


@dataclass(frozen=True, slots=True)
class ShownProposal:
    """A proposal that was posted in the room."""

    number: int
    text: str
    """The message that shows it, which in chat style has the other proposals of its task too."""
    approval_class: ApprovalClass


@dataclass(repr=False)
class Exchange:
    """Everything that followed one thing that the test did."""

    reply: str | None = None
    """The answer to what was said, or the result of a decision."""
    failed: bool = False
    """Whether a task failed."""
    private: bool = False
    """Whether a shared room would have had the answer withheld."""
    notices: list[str] = field(default_factory=list)
    cards: list[str] = field(default_factory=list)
    confirmations: list[str] = field(default_factory=list)
    reminders: list[str] = field(default_factory=list)
    """The reminders that fired."""
    steps: list[str] = field(default_factory=list)
    proposals: list[ShownProposal] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    """The files that were shared, each with its content as bytes."""
    choices: list[str] = field(default_factory=list)
    """The choices that an `Ask` offered."""
    usage: list[Usage] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    transcript: list[str] = field(default_factory=list)
    """The whole dialogue, up to the end of this exchange."""

    def __repr__(self) -> str:
        return "\n".join(["The dialogue so far:", *(f"  {line}" for line in self.transcript)])

    def expect(
        self,
        reply: str | None = None,
        *,
        notice: str | None = None,
        card: str | None = None,
        confirmation: str | None = None,
        reminder: str | None = None,
        step: str | None = None,
        proposal: str | None = None,
        outcome: str | None = None,
    ) -> Self:
        """Fail unless each text that is given is part of something of that kind. Returns the exchange."""
        __tracebackhide__ = True
        wanted = {
            "reply": (reply, [] if self.reply is None else [self.reply]),
            "notice": (notice, self.notices),
            "card": (card, self.cards),
            "confirmation": (confirmation, self.confirmations),
            "reminder": (reminder, self.reminders),
            "step": (step, self.steps),
            "proposal": (proposal, [proposed.text for proposed in self.proposals]),
            "outcome line": (outcome, self.outcomes),
        }
        if all(part is None for part, _ in wanted.values()):
            raise TypeError("expect() needs a text to look for; to expect nothing, use expect_silence()")
        for kind, (part, texts) in wanted.items():
            if part is not None and not any(part in text for text in texts):
                got = ", ".join(map(repr, texts)) or "none"
                raise AssertionError(f"expected {kind} containing {part!r}, got {got}\n{self!r}")
        return self

    def expect_silence(self) -> Self:
        """Fail if anything was posted. Returns the exchange."""
        __tracebackhide__ = True
        posted = (self.notices, self.cards, self.confirmations, self.proposals, self.outcomes, self.files)
        if self.reply or self.reminders or any(posted):
            raise AssertionError(f"expected silence\n{self!r}")
        return self
