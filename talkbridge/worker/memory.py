"""The one dict that all of an agent's tasks share, and what is saved of it when each of them ends.

A top-level key is checked whenever a task first uses it, and when that task ends. So a value that cannot be
saved was stored by one of the tasks that are using its key. If there is only one, that task fails. Nothing
shows which of several wrote to a list that they all hold, so then each is told, and none fails.
"""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

from talkbridge.language import Message, english
from talkbridge.worker.additions import additions, size
from talkbridge.worker.job import RunningJob, current_job
from talkbridge.worker.merging import NOT_JSON, copied, merge, same
from talkbridge.worker.protocol import MemoryChange, MemoryUpdate
from talkbridge.worker.watched import WatchedDict

log = logging.getLogger(__name__)

LARGEST_MEMORY = 100_000  # characters of JSON

_MOST_PASSES = 10  # a task that keeps storing bad values must not hold up the others

_Problem = Literal["not_json", "too_large"]


class LostChange(NamedTuple):
    """A change to the memory that was not kept. `is_own` if it was certainly this task's."""

    text: Message
    is_own: bool


class AgentMemory:
    """The worker's copy of the memory. `values` is what tasks get as `request.memory`."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = WatchedDict(self._use)
        self._checked: dict[str, Any] = {}
        """A copy of each key's value, from its last check."""
        self._saved: dict[str, Any] = {}
        self._changes = 0
        self._users: dict[object, set[RunningJob | None]] = {}
        """The running tasks that have used each key. None is code outside any task, such as a thread."""
        self._losses: dict[RunningJob, LostChange] = {}
        self._lock = threading.RLock()
        self._is_inside = False

    def update(self, saved: MemoryUpdate) -> None:
        """Take in what is saved, which may include the changes of another worker."""
        if saved.changes == self._changes:  # otherwise a newer one is on its way
            with self._unwatched():
                merge(self.values, self._saved, saved.memory)
                merge(self._checked, self._saved, saved.memory)
                self._saved = saved.memory

    def settle(self, job: RunningJob) -> tuple[MemoryChange | None, LostChange | None]:
        """Check an ended task's keys. Returns the change to save, and any loss to tell that task of."""
        with self._unwatched():
            others = {key: users - {job} for key, users in self._users.items() if users - {job, None}}
            if not same(self.values, self._checked):  # a look at each key takes much longer
                keys = dict.fromkeys([*self._checked, *self.values])
                self._check([key for key in keys if key not in others or job in self._users[key]])
            self._users = others
            in_order = {key: self._checked[key] for key in list(self.values) if key in self._checked}
            self._checked = in_order | self._checked  # an agent may count on the order of its keys
            change = None
            if not same(self._checked, self._saved):
                change = MemoryChange(self._saved, copied(self._checked))
                self._saved = change.after
                self._changes += 1
            return change, self._losses.pop(job, None)

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        """Hold the lock. What is done to the dict meanwhile is no task's use of it."""
        with self._lock:
            self._is_inside = True
            try:
                yield
            finally:
                self._is_inside = False

    def _use(self, keys: Collection[object]) -> None:
        """Record that the current task uses these keys, after checking what others left in them."""
        job = current_job.get()
        user = job if job and not job.ended else None
        with self._lock:
            if not self._is_inside and (new := [key for key in keys if user not in self._users.get(key, ())]):
                with self._unwatched():
                    self._check(new)
                for key in new:
                    self._users.setdefault(key, set()).add(user)

    def _check(self, keys: list[Any]) -> None:
        """Take out of these keys what cannot be saved, and copy the rest."""
        changed = [key for key in keys if not same(_entry(self.values, key), _entry(self._checked, key))]
        for _ in range(_MOST_PASSES if changed else 0):
            # Other tasks may be writing, so the copy counts only if nothing is wrong after it was made.
            copy = None
            with suppress(*NOT_JSON):
                copy = copied(dict(item for key in changed for item in _entry(self.values, key).items()))
            losses = [*self._drop_unstorable(changed), *self._trim(changed)]
            for key, problem in losses:
                self._note_loss(key, problem)
            if copy is not None and not losses:
                for key in changed:
                    self._checked.pop(key, None)
                self._checked |= copy
                return

    def _drop_unstorable(self, changed: list[Any]) -> Iterator[tuple[object, _Problem]]:
        for key in changed:
            for addition in list(additions(self.values, self._checked, [key])):
                if not addition.is_json:
                    addition.undo()
                    yield key, "not_json"

    def _trim(self, changed: list[Any]) -> Iterator[tuple[object, _Problem]]:
        """Undo the largest additions until the memory fits."""
        before = size(self._checked) if self._checked else 0
        growth = {key: self._growth(key) for key in changed}
        # Two workers' changes can add up to more than the limit. Only further growth is refused then.
        excess = before + sum(growth.values()) - max(LARGEST_MEMORY, before)
        if excess > 0:  # room that a running task has made counts already
            excess += sum(min(self._growth(key), 0) for key in self._checked if key not in growth)
        for key in sorted(changed, key=growth.__getitem__, reverse=True):
            if excess <= 0:
                return
            excess -= growth[key]
            added = additions(self.values, self._checked, [key])
            for addition in sorted(added, key=lambda each: size(each.value))[-1:]:
                addition.undo()
            if excess + self._growth(key) > 0:
                with suppress(*NOT_JSON):
                    merge(self.values, copied(_entry(self.values, key)), _entry(self._checked, key))
            excess += self._growth(key)
            yield key, "too_large"

    def _growth(self, key: Any) -> int:
        """The characters of JSON that a key has gained since its last check.

        An entry's braces stand in for the comma and the space between two entries.
        """
        now, before = _entry(self.values, key), _entry(self._checked, key)
        return (size(now) if now else 0) - (size(before) if before else 0)

    def _note_loss(self, key: object, problem: _Problem) -> None:
        """Record a lost change for each running task that has used its key."""
        users = self._users.get(key, set())
        if len(users) == 1 and None not in users:
            loss = LostChange(Message(f"memory.own_{problem}", limit=LARGEST_MEMORY), is_own=True)
        else:
            loss = LostChange(Message(f"memory.shared_{problem}", limit=LARGEST_MEMORY), is_own=False)
            log.warning("%s", english(loss.text))
        for job in filter(None, users):
            if loss.is_own or job not in self._losses:
                self._losses[job] = loss


def _entry(memory: dict[str, Any], key: Any) -> dict[str, Any]:
    """A dict with that key alone, or an empty one if the memory lacks it."""
    try:
        return {key: dict.__getitem__(memory, key)}
    except KeyError:
        return {}
