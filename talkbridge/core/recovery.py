"""Recovers the work that was unfinished when the bridge last ended, or when its store was copied.

A store that is put back has forgotten what happened since. What may have happened is never done again.
"""

import structlog

from talkbridge.boundary import Proposed, Terms
from talkbridge.core.handling import OLDEST_REQUEST, is_too_old
from talkbridge.core.proposals import Proposals
from talkbridge.core.tasks import Tasks
from talkbridge.language import Message, english
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import UNBEGUN, UNENDED, Closure
from talkbridge.store.restores import note_restore
from talkbridge.store.tasks import Conclusion, Task

log = structlog.get_logger()

_SKIPPED_IDS = 100_000  # a phone or a room may still hold the id of a task that the store has forgotten

_INTERRUPTED = Message("task.interrupted")
_FORGOTTEN = Message("recovery.forgotten")
_LOST = Message("recovery.lost")


class Recovery:
    """Deals with interrupted work at the start, and with what the rooms later show the store to have missed.

    The constructor goes through the unfinished work, so call it before any channel can add to the store.
    """

    def __init__(self, store: Store, tasks: Tasks, proposals: Proposals) -> None:
        self._store = store
        self._tasks = tasks
        self._proposals = proposals
        self._is_behind = False
        self.behind_until = 0.0
        """The time of the newest post that the store does not know, if there is one."""
        store.age_clock.tick()
        with store.transaction():
            waiting = store.tasks.in_state("waiting")
            repeated = [tasks.interrupt(task, _INTERRUPTED) for task in store.tasks.in_state("running")]
            waiting = [task for task in repeated if task] + waiting
            for task in waiting:
                if is_too_old(task, store.database.now() - OLDEST_REQUEST):  # downtime counts here
                    tasks.end(task, Conclusion(state="failed", answer=Message("task.too_old")))
                else:
                    tasks.enqueue(task)
            # No room's history can show whether these were dealt with after a backup was made.
            self._roomless_tasks = [task.id for task in waiting if task.origin is not Origin.MESSAGE]
            self._roomless_proposals = [proposal.number for proposal in store.proposals.open_in(None)]
            for proposal in store.proposals.in_state("approved"):
                if not proposal.room:
                    self.presume_begun(proposal.number)
            store.sentinel.apply_sidecar()  # always, since a revocation does not renew the sentinel file
            if store.sentinel.shows_restore:
                self.note_behind("the state folder shows that the database was put back or copied")
            store.sentinel.renew()

    def note_behind(self, finding: str, *, room: str | None = None, until: float = 0) -> None:
        """Record that the store is an older copy, and give up the work that no room can tell about.

        `until` is the time of the newest post in `room` that the store does not know.
        """
        log.warning("the state is from an older copy", finding=finding)
        self._store.audit.record("restored", None, room=room, detail=finding)
        if not self._is_behind:
            self._is_behind = True
            self._store.tasks.skip_ids(_SKIPPED_IDS)
            if (restore := note_restore(self._store)).keys:
                log.warning(
                    "these keys and phones work: revoke again any that you revoked after the copy was made",
                    keys=restore.keys,
                    devices=restore.devices,
                )
        self.behind_until = max(self.behind_until, until)
        for task_id in self._roomless_tasks:
            if (task := self._store.tasks.get(task_id)) and task.state == "waiting":
                self.presume_started(task)
        for number in self._roomless_proposals:
            self._proposals.end(number, UNBEGUN, Closure("unknown", _FORGOTTEN))
        self._roomless_tasks, self._roomless_proposals = [], []

    def presume_started(self, task: Task) -> None:
        """Treat a waiting task as interrupted: it may have run, and nothing shows its answer."""
        self._tasks.interrupt(task, _FORGOTTEN)

    def presume_answered(self, task: Task) -> None:
        """End a task whose answer is already in the room. Nothing more is said or resumed."""
        if not task.ended_at:
            task = self._store.tasks.end(task, Conclusion(state="completed", silent=True))
        self._store.tasks.settle(task)

    def presume_moved(self, number: int, room: str) -> bool:
        """Give a proposal to the approval room that shows it. Returns whether that changed its room."""
        return self._proposals.presume_moved(number, room)

    def withdraw_moved(self, number: int) -> None:
        """Withdraw it unless it has begun or ended: nothing proves that the room shows the same terms."""
        self._proposals.withdraw(number, _LOST)

    def doubt_withdrawal(self, number: int) -> bool:
        """Make its outcome unknown if it was withdrawn, since the approval room shows that it had begun."""
        if proposal := self._store.proposals.end(number, ["withdrawn"], Closure("unknown", _FORGOTTEN)):
            self._store.audit.record(proposal.state, proposal, detail=_FORGOTTEN)
        return proposal is not None

    def presume_begun(self, number: int) -> None:
        """Mark a proposal as running, since its action may have. The executor then ends it as unknown."""
        if proposal := self._store.proposals.start(number, UNBEGUN):
            self._store.audit.record(
                "running", proposal, detail="presumed: nothing proves that it has not run"
            )

    def adopt(self, number: int, agent: str, room: str, *, begun: bool) -> None:
        """Keep a proposal that only its room remembers, as ended, so that a decision on it is refused."""
        closure = Closure("unknown", _FORGOTTEN) if begun else Closure("withdrawn", _LOST)
        terms = Terms(
            action="",
            fields="{}",
            summary=Message("recovery.unknown_summary"),
            target=english(Message("recovery.unknown_target")),
            verification=None,
            approval_class="routine",
            confirm_phrase="confirm",
        )
        proposed = Proposed(
            terms=terms,
            outline=Message("recovery.unknown_outline", number=number),
            evidence="",
            state=None,
            expires_in=0,
        )
        self._store.proposals.add(proposed, agent=agent, room=room, opener=None, number=number)
        proposal = self._store.proposals.end(number, UNENDED, closure)
        self._store.audit.record(closure.state, proposal, detail=closure.result)

    def presume_ended(self, number: int, *, begun: bool) -> None:
        """End a proposal whose ending is already in the room. Nothing more is said or resumed."""
        closure = Closure("unknown" if begun else "withdrawn", Message("recovery.already_ended"))
        if proposal := self._store.proposals.end(number, UNENDED, closure):
            self._store.audit.record(proposal.state, proposal, detail=closure.result)
            for task in self._store.tasks.proposers(number):
                if task.ended_at and all(each.ended_at for each in self._store.proposals.of_task(task.id)):
                    self._store.tasks.settle(task)
