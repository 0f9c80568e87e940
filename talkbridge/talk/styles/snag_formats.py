"""The formats that Snag parses, as pure functions: proposal lines and cards, outcome lines and notices."""

import re
from collections.abc import Sequence

from talkbridge.common.text import one_line, shorten
from talkbridge.core.descriptions import verification_text
from talkbridge.language import english
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.styles.escaping import JOINER

WINDOW = 100  # Snag reads this many of the newest rows

_LONGEST_LINE = 1000
_LONGEST_NOTICE = _LONGEST_LINE - len("Done: failed - ")

_GREEDY = re.compile(r"([0-9]{1,6}): (.+) for (\S+) - (.+)\. Verify: (.+)\. Reply go \1")
_LAZY = re.compile(_GREEDY.pattern.replace(".+", ".+?"))
_CLOSING = re.compile(r"\s*(?:([0-9]{1,6}):|go\s+([0-9]{1,6})\s*$)", re.IGNORECASE)


def closed_number(text: str) -> int | None:
    """The proposal that Snag may take this message to close."""
    match = _CLOSING.match(text)
    return int(match[1] or match[2]) if match else None


def proposal_line(proposal: StoredProposal) -> str | None:
    """The form that Snag approves by voice, or None if the proposal has to be a decision card."""
    number, summary, target = str(proposal.number), english(proposal.summary), proposal.target
    evidence, verification = (
        english(proposal.evidence).rstrip(". ") or "on request",
        english(verification_text(proposal)),
    )
    line = f"{number}: {summary} for {target} - {evidence}. Verify: {verification}. Reply go {number}"
    unspoken = "`" in summary + target or "://" in summary + target  # Snag leaves out code and links
    unspoken |= proposal.abridged
    if proposal.approval_class != "routine" or proposal.quorum > 1 or unspoken or len(line) > _LONGEST_LINE:
        return None
    readings = [match and match.groups() for match in (_GREEDY.fullmatch(line), _LAZY.fullmatch(line))]
    return line if readings == [(number, summary, target, evidence, verification)] * 2 else None


def decision_card(proposal: StoredProposal) -> str:
    """The form for a proposal that must not, or cannot, be approved by voice."""
    number = proposal.number
    needs = proposal.approval_class + (f", {proposal.quorum} approvers" if proposal.quorum > 1 else "")
    lines = [
        f"Proposal {number} ({needs}): {english(proposal.title)}",
        f"Why: {english(proposal.evidence) or 'on request'}",
        f"Verify: {english(verification_text(proposal))}",
        f"To approve, reply to this message with: go {number} {proposal.confirm_phrase}",
        f"To refuse: deny {number}",
    ]
    return "\n".join(lines)


def outcome_line(proposal: StoredProposal) -> str:
    """The line that closes a proposal. It ends in a bracket, so that it is no proposal and no notice."""
    if proposal.state in ("withdrawn", "expired", "denied") or not proposal.decided_by:
        note = shorten(english(proposal.result or ""), _LONGEST_LINE)
    else:
        note = f"approved by {proposal.decided_by}"
    action = shorten(english(proposal.title), _LONGEST_LINE)
    return f"{proposal.number}: {proposal.state} - {action} ({one_line(note).removesuffix('.')})"


def is_outcome_line(text: str, number: int) -> bool:
    """Whether a message of the bridge's is this proposal's outcome line."""
    return text.startswith(f"{number}: ") and text.endswith(")")


def notice_line(text: str, *, ok: bool) -> str:
    """The form that Snag announces when it is not waiting for a reply."""
    line = one_line(text).removeprefix("Done: ")
    return shorten(f"Done: {line}" if ok else f"Done: failed - {line}", _LONGEST_LINE)


def as_notice(text: str) -> str:
    """As much of the text as a notice can hold. If that is less than all, the whole follows in a card."""
    return shorten(one_line(text), _LONGEST_NOTICE)


def fits_a_notice(text: str) -> bool:
    return len(text.strip().splitlines()) <= 1 and len(one_line(text)) <= _LONGEST_NOTICE


def burst(notices: Sequence[str], more: int, *, ok: bool) -> str:
    """Several notices in one message, with a last line that counts those that are left out."""
    last = f"{more} more done." if ok else notice_line(f"{more} more, in the card below.", ok=False)
    return "\n".join([*(notice_line(text, ok=ok) for text in notices), last])


def defuse_notices(text: str) -> str:
    """Keep each line from being a notice. Snag tests every line of a message that is not a reply."""
    return "".join(_defuse_line(line) for line in text.splitlines(keepends=True))


def _defuse_line(line: str) -> str:
    if line.lstrip().startswith("Done:"):
        line = line.replace("Done:", f"{JOINER}Done:", 1)
    if line.rstrip().endswith("more done."):
        before, _, after = line.rpartition("more done.")
        line = f"{before}more done{JOINER}.{after}"
    return line
