"""The room as witness: the bridge's own posts there show whether its store is behind.

After a start, the rows beyond a room's cursor are examined before any of them is taken in. A post that the
store does not know was made by a later state of the bridge. What that state dealt with is left alone.
"""

from dataclasses import dataclass, field

from talkbridge.core import Core, Decision
from talkbridge.store.posts import Post
from talkbridge.store.proposals import UNBEGUN
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.marks import MARK
from talkbridge.talk.styles import chat, snag
from talkbridge.talk.styles.references import Reference, read_reference

_RESULT_LOST = (
    "The action has ended, but its result was lost when the bridge's state was restored from an older copy."
)
_FILES_IN_DOUBT = "The bridge's state was restored from an older copy. If a file is still missing, ask again."


@dataclass
class Evidence:
    """What one room shows."""

    answered: set[int] = field(default_factory=set)
    """Messages that have had their reply."""
    replies: list[Row] = field(default_factory=list)
    """Those replies, until a reaction has claimed one as its own."""
    last_said: dict[int, int] = field(default_factory=dict)
    """For each message, the newest unknown post of any kind that replies to it."""
    delayed: set[int | None] = field(default_factory=set)
    """The requests that were told that their files have to wait. None stands for a schedule."""
    begun: set[int] = field(default_factory=set)
    """The numbers of proposals whose action was marked."""
    ended: set[int] = field(default_factory=set)
    copies: dict[str, Row] = field(default_factory=dict)
    """Unknown postings of proposals, by their key."""
    results: dict[str, Row] = field(default_factory=dict)
    """Unknown results of proposals that belong to another room, by their key."""
    marks: dict[int, int] = field(default_factory=dict)
    """The row of each number's mark, until an approval before it has been taken as the one that counted."""
    highest_number: int = 0
    unknown_posts: int = 0
    newest: Row | None = None
    """The newest row that the store should know, and does not."""


class RestoreDetector:
    def __init__(self, core: Core, session: Session) -> None:
        self._store = core.store
        self._rooms = core.access.rooms
        self._recovery = core.recovery
        self._session = session
        self._evidence: dict[str, Evidence] = {}  # of the rooms that are ahead of the store
        self._newest = 0  # the newest unknown row of any room, since they all share one counter

    def was_answered(self, room: str, message_id: int) -> bool:
        return room in self._evidence and message_id in self._evidence[room].answered

    def may_have_run(self, message_id: int) -> bool:
        """Whether the forgotten state of the bridge was still at work after this message."""
        return message_id < self._newest

    def is_dealt_with(self, decision: Decision) -> bool:
        """Whether answering the decision now would be answering it again."""
        evidence, row = (
            self._evidence.get(decision.room or "", Evidence()),
            decision.row_id or 0,
        )
        proposal = self._store.proposals.get(decision.number)
        if not proposal or proposal.state not in UNBEGUN:
            return self._had_its_effect(decision, row, evidence)
        if decision.verb != "approve":  # a deny is taken again, since that can only stop things
            return False
        return (
            self._claims_a_reply(decision, row, evidence)
            if not decision.message_id
            else row in evidence.answered
        )

    def check(self, room: str, own_rows: list[Row]) -> None:
        evidence = Evidence()
        for row in own_rows:
            self.examine(room, row, evidence)
        with self._store.transaction():
            self.conclude(room, evidence)

    def examine(self, room: str, row: Row, evidence: Evidence) -> None:
        if row.actor != self._session.user_id:
            return
        if reference := read_reference(row.reference_id):
            if not self._store.posts.by_reference(reference.key):
                self._note_post(room, row, reference, evidence)
        elif row.parent and row.system_message:
            self._note_sign(room, row, row.parent, evidence)

    def conclude(self, room: str, evidence: Evidence) -> None:
        """Bring the store in line with the room. Call it in a transaction."""
        for number in evidence.begun - evidence.ended:
            self._recovery.presume_begun(number)
        if not evidence.newest:
            return
        self._evidence[room], self._newest = evidence, max(self._newest, evidence.newest.id)
        until = evidence.newest.timestamp + 1 - self._session.connection.skew
        self._adopt_proposals(room, evidence)
        self._store.proposals.skip_numbers_through(evidence.highest_number)
        for post in self._store.posts.waiting_in(room):
            if self._was_said(post, evidence, until):
                self._store.posts.end(post, "replaced")
        for task in self._store.tasks.in_state("waiting"):
            if not task.message_id:
                continue
            if task.message_id in evidence.answered:
                self._recovery.presume_answered(task)
            elif self.may_have_run(task.message_id):
                self._recovery.presume_started(task)
        queued = {post.reply_to for post in self._store.posts.waiting_in(room) if post.kind == "file"}
        for request in evidence.delayed - queued:
            self._store.posts.add(room, "card", _FILES_IN_DOUBT, reply_to=request)
        for number in evidence.ended & evidence.marks.keys():
            self._tell_of_a_lost_result(room, number, evidence)
        for number in evidence.ended:
            self._recovery.presume_ended(number, begun=number in evidence.begun)
        for waiting in self._store.rooms.decisions(room):
            if waiting.message_id in evidence.answered or waiting.number in evidence.ended | evidence.begun:
                self._store.rooms.remove_decision(room, waiting.message_id)
        self._recovery.note_behind(_summary(evidence), room=room, until=until)

    def _claims_a_reply(self, decision: Decision, row: int, evidence: Evidence) -> bool:
        """A reaction is answered by a later reply to the proposal."""
        copies = {copy.message_id for copy in self._store.posts.copies(decision.number)}
        for reply in evidence.replies:
            if reply.id > row and reply.parent and reply.parent.id in copies:
                evidence.replies.remove(reply)
                return True
        return False

    def _had_its_effect(self, decision: Decision, row: int, evidence: Evidence) -> bool:
        if row in evidence.answered or not self.may_have_run(row):
            return row in evidence.answered
        if not decision.message_id:  # a reaction
            return True
        # The approval that counted is answered by its result, which need not be a reply to it.
        return decision.verb == "approve" and row < evidence.marks.pop(decision.number, 0)

    def _adopt_proposals(self, room: str, evidence: Evidence) -> None:
        """Those made after the store was copied still invite a decision, so they are closed."""
        settings, posts = self._rooms.get(room), self._store.posts
        for key, row in evidence.copies.items():
            number = _number(row)
            if settings and not self._store.proposals.get(number):
                self._recovery.adopt(number, settings.agent, room, begun=number in evidence.begun)
                if number not in evidence.ended:
                    posts.add(
                        room,
                        "outcome",
                        proposal=number,
                        reply_to=row.id if settings.style == "chat" else None,
                    )
            if (proposal := self._store.proposals.get(number)) and proposal.room == room:
                posts.adopt(room, "proposal", number, key, row.id)
        for key, row in evidence.results.items():
            posts.adopt(room, "outcome", _number(row), key, row.id)

    def _tell_of_a_lost_result(self, room: str, number: int, evidence: Evidence) -> None:
        """In chat style an ending is an edit, and the result a post of its own, which may not have gone."""
        proposers = {(task.room, task.thread): task for task in self._store.tasks.proposers(number)}
        requests = {(task.room, task.message_id) for task in proposers.values()} or {
            (room, row.parent.id) for row in evidence.copies.values() if row.parent and _number(row) == number
        }
        for asked_in, request in requests:
            if asked_in and request and self._rooms.style(asked_in) == "chat":
                # If that room is yet to be examined, `_was_said` takes this back when it shows the result.
                last_said = self._evidence.get(asked_in, Evidence()).last_said.get(request, 0)
                if last_said < evidence.marks[number]:
                    self._store.posts.add(asked_in, "card", _RESULT_LOST, reply_to=request)

    def _note_post(self, room: str, row: Row, reference: Reference, evidence: Evidence) -> None:
        evidence.unknown_posts += 1
        evidence.newest = row
        if row.parent:
            evidence.last_said[row.parent.id] = row.id
        if reference.about == "delay":
            evidence.delayed.add(row.parent.id if row.parent else None)
        if row.parent and not reference.prefix:  # a card only shows that work had begun
            evidence.answered.add(row.parent.id)
            evidence.replies.append(row)
        number = _number(row)
        evidence.highest_number = max(evidence.highest_number, number)
        if number and (reference.about == "ending" or snag.is_outcome_line(row.raw, number)):
            proposal = self._store.proposals.get(number)
            if proposal and proposal.room != room:  # an asker may hear of the end before the approvers do
                evidence.begun.add(number)
                evidence.results[reference.key] = row
            else:
                evidence.ended.add(number)
        elif number:
            evidence.copies[reference.key] = row

    def _note_sign(self, room: str, row: Row, target: Row, evidence: Evidence) -> None:
        """A reaction or an edit has no reference, so it is news only if the store lacks what it shows."""
        copy = self._store.posts.copy_at(room, target.id)
        number = (copy and copy.proposal) or (_number(target) if target.actor == row.actor else 0)
        proposal = self._store.proposals.get(number)
        if row.reaction == MARK:
            evidence.begun.add(number)
            evidence.marks[number] = row.id
            is_news = not proposal or proposal.is_open
        elif row.system_message == "message_edited" and number:
            is_news = not (proposal and proposal.ended_at)
            if is_news:
                evidence.ended.add(number)
        elif row.reaction in (chat.WORKING, chat.NOTED):
            linked = self._store.rooms.get(room)
            is_news = bool(linked and target.id > linked.cursor) and not self._store.rooms.has_seen(
                room, target.id
            )
            if row.reaction == chat.NOTED:
                evidence.answered.add(target.id)
        else:
            return
        if is_news:
            evidence.newest = row

    def _was_said(self, post: Post, evidence: Evidence, until: float) -> bool:
        if post.kind in ("unreaction", "edit", "file"):  # a file that was shared is known by its reference
            return False
        if post.proposal:
            return post.proposal in evidence.ended
        return post.reply_to in evidence.answered if post.reply_to else post.created_at < until


def _number(own: Row) -> int:
    """The proposal that one of our messages is about, or 0. An earlier release says so only in the text."""
    reference = read_reference(own.reference_id)
    if not reference:
        return 0
    in_text = None if own.editor else snag.imitated_number(own.raw) or snag.closed_number(own.raw)
    return reference.number or in_text or 0


def _summary(evidence: Evidence) -> str:
    facts = [f"posts that the store does not know: {evidence.unknown_posts}"]
    facts += [f"messages already answered: {len(evidence.answered)}"]
    for name, numbers in (("begun", evidence.begun), ("ended", evidence.ended)):
        facts += [f"proposals already {name}: {', '.join(map(str, sorted(numbers)))}"] if numbers else []
    return "the room is ahead of the store; " + "; ".join(facts)
