"""What only Talk can see against a decision. The core has the other rules."""

from collections.abc import Sequence

from talkbridge.config.sections import Style
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.models import Row
from talkbridge.talk.deciding.meanings import Meant
from talkbridge.talk.styles import chat, snag

EDITED = "An edited message does not count."


def objection(
    row: Row,
    meant: Meant,
    proposal: StoredProposal,
    style: Style,
    copies: Sequence[int],
    *,
    replies_to_a_proposal: bool,
) -> str | None:
    """`copies` are the messages that have shown the proposal, oldest first."""
    if row.editor:
        return EDITED
    if row.is_said and row.has_object:
        return "A caption does not count."
    if meant.verb != "approve":
        return None  # whatever words follow: when in doubt, do not run
    if not copies or row.id < copies[0]:
        return "That was sent before the proposal."
    is_reply = bool(row.parent and row.parent.id in copies)
    if replies_to_a_proposal and not is_reply:
        return "That replies to another proposal."
    confirmed = is_reply and proposal.is_confirmed_by(meant.rest)
    return (
        _in_chat(row, meant, proposal, confirmed)
        if style == "chat"
        else _for_snag(meant, proposal, confirmed)
    )


def _in_chat(row: Row, meant: Meant, proposal: StoredProposal, confirmed: bool) -> str | None:
    # Every message of a thread has its first one as the parent, so a "yes" there may mean anything.
    is_clear = meant.form != "unclear" and not (meant.form == "answer" and not row.quoted)
    is_enough = confirmed or (proposal.approval_class == "routine" and not meant.rest)
    return None if is_clear and is_enough else chat.hint(proposal)


def _for_snag(meant: Meant, proposal: StoredProposal, confirmed: bool) -> str | None:
    if snag.proposal_line(proposal):
        is_plain = meant.form == "numbered" and not meant.rest
        return None if is_plain else f"To approve it, send only: go {proposal.number}"
    # Snag posts whatever is dictated, but never as a reply, so this cannot be done by voice.
    if meant.form == "numbered" and confirmed:
        return None
    return f"That one needs a reply to its card, saying: go {proposal.number} {proposal.confirm_phrase}"
