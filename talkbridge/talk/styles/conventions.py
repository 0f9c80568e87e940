"""Snag's room conventions, as pure functions: proposals, outcome lines, decisions and notices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from talkbridge.store.proposals import StoredProposal
from talkbridge.text import one_line, shorten

CARD = "agent-card:"
CONFIRMATION = "agent-confirm:"
SNAG_WINDOW = 100  # Snag reads this many of the newest rows
JOINER = "\u2060"  # invisible and never trimmed, so it breaks a pattern and leaves the reading alone

_LONGEST_LINE = 1000
_MARK = "talkbridge-"

_REFERENCE = re.compile(rf"(?:{CARD}|{CONFIRMATION})?{_MARK}([0-9a-f]{{32}})")
_GREEDY = re.compile(r"([0-9]{1,6}): (.+) for (\S+) - (.+)\. Verify: (.+)\. Reply go \1")
_LAZY = re.compile(_GREEDY.pattern.replace(".+", ".+?"))
_COMMAND = re.compile(r"(go|deny) ?#?([0-9]{1,9})(?:[.!,:]* (.*)|[.!]*)", re.IGNORECASE)
_NUMBERED = re.compile(r"\s*([0-9]{1,6}):")
_LOOK_ALIKE = re.compile(r"\W*(?:decision )?([0-9]{1,9})\W*[:(]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Command:
    verb: Literal["approve", "deny"]
    number: int
    phrase: str


def make_reference(key: str, prefix: str = "") -> str:
    """At most 57 bytes, because Talk cuts at 64."""
    return f"{prefix}{_MARK}{key}"


def reference_key(reference: str) -> str | None:
    """The key, if this or another talkbridge made the reference."""
    match = _REFERENCE.fullmatch(reference)
    return match[1] if match else None


def parse_command(text: str) -> Command | None:
    """`go N` or `deny N` as people type it, with any words that follow."""
    match = _COMMAND.fullmatch(one_line(text))
    if not match:
        return None
    return Command("approve" if match[1].lower() == "go" else "deny", int(match[2]), match[3] or "")


def closed_number(text: str) -> int | None:
    """The proposal that Snag may take this message to close."""
    if numbered := _NUMBERED.match(text):
        return int(numbered[1])
    command = parse_command(text)
    return command.number if command and command.verb == "approve" and not command.phrase else None


def imitated_number(text: str) -> int | None:
    """The number of the proposal or decision card that a reader could take this message for."""
    line = one_line(text)
    match = _LOOK_ALIKE.match(line[:100])
    if match and re.search(rf"\bgo 0*{int(match[1])}\b", line, re.IGNORECASE):
        return int(match[1])
    return None


def used_number(text: str) -> int | None:
    """The number that this message spends, as a proposal or as a decision."""
    command = parse_command(text)
    return command.number if command else imitated_number(text)


def proposal_line(proposal: StoredProposal) -> str | None:
    """The form that Snag approves by voice, or None if the proposal has to be a decision card."""
    number, summary, target = str(proposal.number), proposal.summary, proposal.target
    evidence, verification = proposal.evidence.rstrip(". ") or "on request", proposal.verification
    line = f"{number}: {summary} for {target} - {evidence}. Verify: {verification}. Reply go {number}"
    unspoken = "`" in summary + target or "://" in summary + target  # Snag leaves out code and links
    if proposal.approval_class != "routine" or unspoken or len(line) > _LONGEST_LINE:
        return None
    readings = [match and match.groups() for match in (_GREEDY.fullmatch(line), _LAZY.fullmatch(line))]
    return line if readings == [(number, summary, target, evidence, verification)] * 2 else None


def decision_card(proposal: StoredProposal) -> str:
    number = proposal.number
    lines = [
        f"Decision {number} ({proposal.approval_class}): {proposal.title}",
        f"Why: {proposal.evidence or 'on request'}",
        f"Verify: {proposal.verification}",
        f"To approve, reply to this message with: go {number} {proposal.confirm_phrase}",
        f"To refuse: deny {number}",
    ]
    return "\n".join(lines)


def outcome_line(proposal: StoredProposal) -> str:
    """Closes the proposal for Snag. It ends in a bracket, so that it is neither a proposal nor a notice."""
    if proposal.state in ("withdrawn", "expired", "denied"):
        note = proposal.result or ""
    else:
        note = f"approved by {proposal.decided_by}"
    title = shorten(proposal.title, _LONGEST_LINE)
    return f"{proposal.number}: {proposal.state} - {title} ({one_line(note).removesuffix('.')})"


def is_outcome_line(text: str, number: int) -> bool:
    """Whether a message that the bridge wrote is one. Its proposal lines never end in a bracket."""
    return text.startswith(f"{number}: ") and text.endswith(")")


def notice_line(text: str, *, ok: bool) -> str:
    line = one_line(text).removeprefix("Done: ")
    return shorten(f"Done: {line}" if ok else f"Done: failed - {line}", _LONGEST_LINE)


def fits_a_notice(text: str) -> bool:
    return len(one_line(text)) < _LONGEST_LINE - len("Done: failed - ")


def burst(lines: Sequence[str], folded: int) -> str:
    return "\n".join([*lines, f"{folded} more done."])
