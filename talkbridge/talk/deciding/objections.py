"""The reasons to refuse a decision that only Talk can see. `judge` in the core has the other rules."""

from collections.abc import Sequence

from talkbridge.language import Message, Text
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.models import Row
from talkbridge.talk.deciding.intents import Intent
from talkbridge.talk.styles import Style


def objection(
    row: Row,
    intent: Intent,
    proposal: StoredProposal,
    style: Style,
    copies: Sequence[int],
    *,
    replies_to_a_proposal: bool,
    files: Sequence[int] = (),
) -> Text | None:
    """Why the row's decision does not count, or None.

    `copies` are the ids of the messages that have shown the proposal, oldest first. `files` are those of
    the files with its whole terms.
    """
    if row.editor:
        return Message("objection.edited")
    if row.is_said and row.has_object:
        return Message("objection.caption")
    if intent.verb != "approve":
        return None  # whatever words follow: when in doubt, do not run
    if not copies or row.id < copies[0]:
        return Message("objection.before_proposal")
    if proposal.abridged and not any(file < row.id for file in files):
        return Message("terms_file.not_yet")
    is_reply = row.parent is not None and row.parent.id in copies
    if replies_to_a_proposal and not is_reply:
        return Message("objection.other_proposal")
    return intent.hint or style.objection(
        proposal, intent.form, intent.rest, is_reply=is_reply, quotes=bool(row.quoted)
    )
