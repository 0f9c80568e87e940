"""Snag's room conventions, as pure functions: proposal lines and cards, outcome lines and notices."""

import re
from collections.abc import Sequence

from talkbridge.common.text import one_line, shorten
from talkbridge.store.proposals import StoredProposal

WINDOW = 100  # Snag reads this many of the newest rows
JOINER = "\u2060"  # invisible and never trimmed, so it breaks a pattern and leaves the reading alone

_LONGEST_LINE = 1000
_LONGEST_NOTICE = _LONGEST_LINE - len("Done: failed - ")

_GREEDY = re.compile(r"([0-9]{1,6}): (.+) for (\S+) - (.+)\. Verify: (.+)\. Reply go \1")
_LAZY = re.compile(_GREEDY.pattern.replace(".+", ".+?"))
_CLOSING = re.compile(r"\s*(?:([0-9]{1,6}):|go\s+([0-9]{1,6})\s*$)", re.IGNORECASE)
_LOOK_ALIKE = re.compile(r"\W*(?:decision |proposal )?([0-9]{1,9})\W*[:(]", re.IGNORECASE)


def closed_number(text: str) -> int | None:
    """The proposal that Snag may take this message to close."""
    match = _CLOSING.match(text)
    return int(match[1] or match[2]) if match else None


def imitated_number(text: str) -> int | None:
    """The number of the proposal or decision card that a reader could take this message for."""
    line = one_line(text)
    match = _LOOK_ALIKE.match(line[:100])
    if match and re.search(rf"\bgo 0*{int(match[1])}\b", line, re.IGNORECASE):
        return int(match[1])
    return None


def proposal_line(proposal: StoredProposal) -> str | None:
    """The form that Snag approves by voice, or None if the proposal has to be a decision card."""
    number, summary, target = str(proposal.number), proposal.summary, proposal.target
    evidence, verification = proposal.evidence.rstrip(". ") or "on request", proposal.verification
    line = f"{number}: {summary} for {target} - {evidence}. Verify: {verification}. Reply go {number}"
    unspoken = "`" in summary + target or "://" in summary + target  # Snag leaves out code and links
    if proposal.approval_class != "routine" or proposal.quorum > 1 or unspoken or len(line) > _LONGEST_LINE:
        return None
    readings = [match and match.groups() for match in (_GREEDY.fullmatch(line), _LAZY.fullmatch(line))]
    return line if readings == [(number, summary, target, evidence, verification)] * 2 else None


def decision_card(proposal: StoredProposal) -> str:
    number = proposal.number
    needs = proposal.approval_class + (f", {proposal.quorum} approvers" if proposal.quorum > 1 else "")
    lines = [
        f"Proposal {number} ({needs}): {proposal.title}",
        f"Why: {proposal.evidence or 'on request'}",
        f"Verify: {proposal.verification}",
        f"To approve, reply to this message with: go {number} {proposal.confirm_phrase}",
        f"To refuse: deny {number}",
    ]
    return "\n".join(lines)


def outcome_line(proposal: StoredProposal) -> str:
    """Closes the proposal for Snag. It ends in a bracket, so that it is neither a proposal nor a notice."""
    if proposal.state in ("withdrawn", "expired", "denied") or not proposal.decided_by:
        note = shorten(proposal.result or "", _LONGEST_LINE)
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


def as_notice(text: str) -> str:
    """As much of the text as a notice can hold. If that is less than all, the whole follows in a card."""
    return shorten(one_line(text), _LONGEST_NOTICE)


def fits_a_notice(text: str) -> bool:
    return len(text.strip().splitlines()) <= 1 and len(one_line(text)) <= _LONGEST_NOTICE


def burst(notices: Sequence[str], more: int, *, ok: bool) -> str:
    last = f"{more} more done." if ok else notice_line(f"{more} more, in the card below.", ok=False)
    return "\n".join([*(notice_line(text, ok=ok) for text in notices), last])
