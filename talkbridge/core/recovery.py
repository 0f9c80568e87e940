"""What becomes of the work that was in hand when the bridge last ended, or when its store was copied.

A store that is put back has forgotten what happened since. What may have happened is never done again.
"""

import structlog

from talkbridge.boundary import Proposed, Terms
from talkbridge.core.proposals import Proposals
from talkbridge.core.tasks import OLDEST_REQUEST, TOO_OLD, Tasks, is_too_old
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import UNBEGUN, UNENDED, Closure
from talkbridge.store.restores import note_restore
from talkbridge.store.tasks import Conclusion, Task

log = structlog.get_logger()

_SKIPPED_IDS = 100_000  # a phone or a room may still hold the id of a task that the store has forgotten

_INTERRUPTED = "the bridge was interrupted while working on this. It may be partly done."
_FORGOTTEN = "the bridge's state was restored from an older copy, so it cannot tell whether this was done."
_LOST = "the bridge's state was restored from an older copy. Ask again."


class Recovery:
    """Making one takes stock, so do that before any channel can add to the store."""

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
                    tasks.end(task, Conclusion(state="failed", answer=TOO_OLD))
                else:
                    tasks.enqueue(task)
            # No room can vouch for these.
            self._unwitnessed_tasks = [task.id for task in waiting if task.origin is not Origin.MESSAGE]
            self._unwitnessed_proposals = [proposal.number for proposal in store.proposals.open_in(None)]
            for proposal in store.proposals.in_state("approved"):
                if not proposal.room:
                    self.presume_begun(proposal.number)
            store.sentinel.apply_sidecar()  # always, since a revocation does not renew the sentinel file
            if store.sentinel.shows_restore:
                self.note_behind("the state folder shows that the database was put back or copied")
            store.sentinel.renew()

    def note_behind(self, finding: str, *, room: str | None = None, until: float = 0) -> None:
        """The store is older than what the bridge last did."""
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
        for task_id in self._unwitnessed_tasks:
            if (task := self._store.tasks.get(task_id)) and task.state == "waiting":
                self.presume_started(task)
        for number in self._unwitnessed_proposals:
            self._proposals.end(number, UNBEGUN, Closure("unknown", _FORGOTTEN))
        self._unwitnessed_tasks, self._unwitnessed_proposals = [], []

    def presume_started(self, task: Task) -> None:
        """A waiting task may have run, and nothing shows its answer."""
        self._tasks.interrupt(task, _FORGOTTEN)

    def presume_answered(self, task: Task) -> None:
        """Its answer is in the room, so nothing more is said or resumed."""
        if not task.ended_at:
            task = self._store.tasks.end(task, Conclusion(state="completed", silent=True))
        self._store.tasks.settle(task)

    def presume_begun(self, number: int) -> None:
        """Its approval may have been used. The executor then reports an unknown outcome."""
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
            summary="a forgotten action",
            target="this room",
            verification="not checked",
            approval_class="routine",
            confirm_phrase="confirm",
        )
        proposed = Proposed(terms=terms, outline=f"Proposal {number}", evidence="", state=None, expires_in=0)
        self._store.proposals.add(proposed, agent=agent, room=room, opener=None, number=number)
        proposal = self._store.proposals.end(number, UNENDED, closure)
        self._store.audit.record(closure.state, proposal, detail=closure.result)

    def presume_ended(self, number: int, *, begun: bool) -> None:
        """Its end is in the room, so nothing more is said or resumed."""
        closure = Closure("unknown" if begun else "withdrawn", "its room shows that it had already ended.")
        if proposal := self._store.proposals.end(number, UNENDED, closure):
            self._store.audit.record(proposal.state, proposal, detail=closure.result)
            for task in self._store.tasks.proposers(number):
                if task.ended_at and all(each.ended_at for each in self._store.proposals.of_task(task.id)):
                    self._store.tasks.settle(task)
