"""Tells an approval room of the actions that were approved and run in other rooms."""

from collections.abc import Sequence

from talkbridge.access import Access
from talkbridge.core.descriptions import headline
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.operations import CardContent, Send
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.posting.context import unseen_asker
from talkbridge.talk.styles.escaping import escape_markdown

_RAN = ("done", "failed", "unknown")


def report_runs(ended: Sequence[StoredProposal], store: Store, access: Access) -> None:
    """Queue one silent message, with a line for each of these that ran. They have one agent and one room.

    A line has what the room would have learnt by deciding it: the terms, the people, and how it ended.
    """
    lines, room = [], None
    for proposal in ended:
        target = access.escalation_room(proposal.rule)
        approvers = [escape_markdown(each.who) for each in store.proposals.approvals(proposal.number)]
        if not target or target == proposal.room or proposal.state not in _RAN or not approvers:
            continue
        room, label = target, Message(f"outcome_label.{proposal.state}")
        line = Message(
            "escalation.ran_elsewhere", label=label, action=headline(proposal), approvers=approvers
        )
        if asker := unseen_asker(proposal, store, target):
            line = Message(
                "joined.spaces", parts=[line, Message("proposal_post.asked_by", who=escape_markdown(asker))]
            )
        lines.append(line)
    if room:
        store.posts.add(room, Send(CardContent(Message("joined.lines", parts=lines))))
