"""What must change in a restored store, so that nothing that a room shows as done is done again."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from talkbridge.core.decisions import Decision
from talkbridge.store.posts import Post
from talkbridge.store.rooms import WaitingDecision
from talkbridge.store.tasks import Task
from talkbridge.talk.restore.evidence import Evidence, UnknownPost


@dataclass(frozen=True, slots=True, kw_only=True)
class Unfinished:
    """A snapshot of the work in the store that one room's evidence may bear on."""

    posts: Sequence[Post] = ()
    """The room's waiting posts."""
    tasks: Sequence[Task] = ()
    """The waiting tasks of every room."""
    decisions: Sequence[WaitingDecision] = ()
    """The room's approvals that await their confirmation."""
    proposal_rooms: Mapping[int, str | None] = field(default_factory=dict)
    """The room of each stored proposal that the evidence names."""
    asked_here: Set[int] = frozenset()
    """Those of them that were asked for in this room."""
    requests: Mapping[int, Set[tuple[str | None, int | None]]] = field(default_factory=dict)
    """For each proposal that was marked, the room and message of each request that waits for it."""
    editing_rooms: Set[str | None] = frozenset()
    """Those of all these rooms whose style ends a proposal with an edit, and posts the result apart."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RestorePlan:
    """The changes, in the order in which they are made. Proposals are given by number."""

    forgotten_proposals: Sequence[int] = ()
    """Those that only the room remembers. They are stored as ended, so that a decision is refused."""
    to_close: Sequence[tuple[int, int | None]] = ()
    """Those of them that still look open, each with the message that its ending is to reply to."""
    copies: Sequence[UnknownPost] = ()
    """To be recorded as sent, like `results`."""
    results: Sequence[UnknownPost] = ()
    sent_posts: Sequence[Post] = ()
    """Waiting posts that the room already has."""
    answered_tasks: Sequence[Task] = ()
    started_tasks: Sequence[Task] = ()
    """Waiting tasks that may have run, though nothing shows an answer."""
    files_in_doubt: Set[int | None] = frozenset()
    """The requests that were promised files, which are no longer queued."""
    lost_requests: Set[int] = frozenset()
    """The requests that wait for a proposal of which neither the store nor their room has anything."""
    lost_results: Set[tuple[str, int]] = frozenset()
    """The room and message of each request whose action ended, but which never got the result."""
    unreported: Set[int] = frozenset()
    """The proposals that ran and have their outcome line, but not the result that follows it."""
    ended_proposals: Set[int] = frozenset()
    used_decisions: Sequence[WaitingDecision] = ()


def plan_restore(
    room: str, found: Mapping[str, Evidence], work: Unfinished, *, ahead_until: float
) -> RestorePlan:
    """The plan for a room that is ahead of the store.

    `found` has the evidence of this room, and of each other that has been found to be ahead so far.
    `ahead_until` is the time of this room's newest unknown row, by the store's clock.
    """
    evidence, newest = found[room], newest_id(found)
    forgotten: dict[int, UnknownPost] = {}
    for copy in evidence.copies.values():
        for number in copy.numbers:
            if number not in work.proposal_rooms:
                forgotten.setdefault(number, copy)
    unanswered = [task for task in work.tasks if task.message_id not in evidence.answers]
    ran = evidence.ended & evidence.marks.keys()
    return RestorePlan(
        forgotten_proposals=list(forgotten),
        to_close=[
            (number, copy.message_id if room in work.editing_rooms else None)
            for number, copy in forgotten.items()
            if number not in evidence.ended
        ],
        copies=[
            each for each in evidence.copies.values() if work.proposal_rooms.get(each.number, room) == room
        ],
        results=list(evidence.results.values()),
        sent_posts=[post for post in work.posts if _was_sent(post, evidence, ahead_until)],
        answered_tasks=[task for task in work.tasks if task.message_id in evidence.answers],
        started_tasks=[task for task in unanswered if may_have_run(task, newest)],
        files_in_doubt=evidence.delayed - {post.reply_to for post in work.posts if post.kind == "file"},
        lost_requests=_lost_requests(evidence, work),
        lost_results=_lost_results(room, found, work),
        unreported=set() if room in work.editing_rooms else ran - evidence.reported,
        ended_proposals=evidence.ended,
        used_decisions=[
            decision
            for decision in work.decisions
            if decision.message_id in evidence.answers or decision.number in evidence.ended | evidence.begun
        ],
    )


def newest_id(found: Mapping[str, Evidence]) -> int:
    """The id of the newest unknown row of any room, or 0. All of a server's rooms share one counter."""
    return max((evidence.newest.id for evidence in found.values() if evidence.newest), default=0)


def may_have_run(task: Task, newest: int) -> bool:
    """Whether the bridge was still at work after the task's message, before the restore."""
    return task.message_id is not None and task.message_id < newest


def possible_answers(
    decision: Decision, evidence: Evidence, *, newest: int, is_unbegun: bool, copies: Sequence[int]
) -> list[int]:
    """The rows that may be the forgotten state's answer to a decision, oldest first.

    Each can answer one decision only. A decision that surely had its answer is given its own row.
    `is_unbegun` and `copies` describe its proposal: whether it can still be stopped, and its messages.
    """
    assert decision.row_id
    row, is_reaction = decision.row_id, decision.message_id is None
    if is_unbegun and decision.verb != "approve":  # it is applied again, since that can only stop things
        return []
    if row in evidence.answers:
        return [row]
    if is_unbegun:  # a reaction is answered by a later reply to the proposal
        replies = [reply for copy in copies for reply in evidence.answers.get(copy, ()) if reply > row]
        return sorted(replies) if is_reaction else []
    if row > newest:
        return []
    if is_reaction:
        return [row]
    # The approval that counted got no reply of its own, but the mark follows it.
    mark = evidence.marks.get(decision.number)
    return [mark] if decision.verb == "approve" and mark and mark > row else []


def summary(evidence: Evidence) -> str:
    """The finding, for the log and the audit trail."""
    facts = [
        "the room is ahead of the store",
        f"posts that the store does not know: {evidence.unknown_posts}",
        f"messages already answered: {len(evidence.answers)}",
    ]
    for name, numbers in (("begun", evidence.begun), ("ended", evidence.ended)):
        if numbers:
            facts.append(f"proposals already {name}: {', '.join(map(str, sorted(numbers)))}")
    return "; ".join(facts)


def _was_sent(post: Post, evidence: Evidence, ahead_until: float) -> bool:
    # The first two are safe to repeat, and the others are recognised by their references.
    if post.kind in ("unreaction", "edit", "file", "relay", "due"):
        return False
    if post.proposals:
        # A post that took in more proposals after the store was copied was sent under another reference.
        shown = {each for copy in evidence.copies.values() if copy.others for each in copy.numbers}
        return set(post.proposals) <= evidence.ended | (shown if post.kind == "proposal" else set())
    return post.reply_to in evidence.answers if post.reply_to else post.created_at < ahead_until


def _lost_requests(evidence: Evidence, work: Unfinished) -> set[int]:
    shown = {number for copy in evidence.copies.values() for number in copy.numbers}
    accounted_for = work.asked_here | shown | evidence.ended | evidence.reported
    return {request for number, request in evidence.awaiting.items() if number not in accounted_for}


def _lost_results(room: str, found: Mapping[str, Evidence], work: Unfinished) -> set[tuple[str, int]]:
    """The requests that have had no reply since the mark of an action that has ended.

    If a request's room is checked later and shows the result, its plan counts the notice as sent.
    """
    evidence, lost = found[room], set()
    for number in evidence.ended & evidence.marks.keys():
        shown = {(room, copy.reply_to) for copy in evidence.copies.values() if number in copy.numbers}
        for asked_in, request in work.requests.get(number) or shown:
            if asked_in and request and asked_in in work.editing_rooms:
                last_reply = found.get(asked_in, Evidence()).last_replies.get(request)
                if not last_reply or last_reply < evidence.marks[number]:
                    lost.add((asked_in, request))
    return lost
