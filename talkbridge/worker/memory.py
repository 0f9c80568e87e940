"""The one dict that all of an agent's tasks share, and what is saved of it when each of them ends."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from talkbridge.worker.job import Job, current_job
from talkbridge.worker.merging import NOT_JSON, copied, merge, same
from talkbridge.worker.messages import Change, Remember
from talkbridge.worker.places import Place, additions, places_in, snapshot

LARGEST_MEMORY = 100_000  # characters of JSON

_UNSTORABLE = "holds a value that is not JSON, or a key that is not a string"
_TOO_LARGE = f"is over {LARGEST_MEMORY:,} characters"


class Memory:
    """A value that cannot be saved is blamed on the task that had used its top-level key last."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = _Watched(self._used)
        self._saved: dict[str, Any] = {}
        self._changes = 0
        self._users: dict[object, list[Job]] = {}
        """The running tasks that have used each top-level key, the latest last."""
        self._blamed: dict[Place, Job] = {}
        self._lock = threading.RLock()

    def remember(self, saved: Remember) -> None:
        """Take in what is saved, which may include the changes of another worker."""
        if saved.changes == self._changes:  # otherwise a newer one is on its way
            with self._lock:
                merge(self.values, self._saved, saved.memory)
                self._saved = saved.memory

    def settle(self, job: Job) -> tuple[Change | None, str | None]:
        """When a task ends: what there is to save, and why the task fails if a value of its own is not."""
        with self._lock:
            change, problem = (None, None) if same(self.values, self._saved) else self._save(job)
            self._blamed = {place: owner for place, owner in self._blamed.items() if not owner.ended}
            self._users = {
                key: running
                for key, users in self._users.items()
                if (running := [user for user in users if not user.ended])
            }
        return change, problem and f"the agent's memory {problem}, so that change was not kept."

    def _save(self, job: Job) -> tuple[Change | None, str | None]:
        now, unfit = self._snapshot()
        if not self._fits(now):
            now = self._trim(unfit)
        problem = self._drop(unfit, job)
        if same(now, self._saved):
            return None, problem
        change, self._saved = Change(self._saved, now), now
        self._changes += 1
        return change, problem

    def _snapshot(self) -> tuple[dict[str, Any], dict[Place, str]]:
        with suppress(*NOT_JSON):  # a look at each value takes ten times as long
            if (now := copied(self.values)) == self.values:
                return now, {}
        items, flaws = snapshot(self._places())
        return dict(items), dict.fromkeys(flaws, _UNSTORABLE)

    def _used(self, key: object) -> None:
        job = current_job.get()
        if not job or job.ended:
            return
        with self._lock:
            users = self._users.setdefault(key, [])
            if users and users[-1] is not job:
                for place in self._suspects(key):  # they were there before this task came
                    self._blamed.setdefault(place, users[-1])
            users[:] = [*(user for user in users if user is not job), job]

    def _suspects(self, key: object) -> list[Place]:
        tops = [top for top in self._places() if top.key == key]
        return [*snapshot(tops).flaws, *(place for top in tops for place in additions(top, shared=True))]

    def _places(self) -> list[Place]:
        return places_in(self.values, self._saved)

    def _is_shared(self, key: object) -> bool:
        return len(self._users.get(key, ())) > 1

    def _fits(self, memory: dict[str, Any]) -> bool:
        size = _size(memory)
        return size <= LARGEST_MEMORY or size <= _size(self._saved)  # two workers' changes can add up to more

    def _trim(self, unfit: dict[Place, str]) -> dict[str, Any]:
        """Leave out more and more of what is new, until the rest fits."""
        for places in self._to_leave_out():
            unfit.update({place: _TOO_LARGE for place in places if place not in unfit})
            now = dict(snapshot(self._places(), unfit).items)
            if self._fits(now):
                return now
        return self._saved

    def _to_leave_out(self) -> Iterator[list[Place]]:
        """What one task added under one key goes together. That of running tasks goes first: it can wait."""
        lumps: dict[tuple[object, Job | None], list[Place]] = {}
        for top in self._places():
            for place in additions(top, shared=self._is_shared(top.key)):
                lumps.setdefault((top.key, self._owner(place)), []).append(place)

        def order(lump: list[Place]) -> tuple[bool, int]:
            owner = self._owner(lump[0])
            return not owner or owner.ended, -sum(place.size for place in lump)

        for lump in sorted(lumps.values(), key=order):
            if self._is_shared(lump[0].top):  # the small ones may be another task's
                yield [max(lump, key=lambda place: place.size)]
            yield lump

    def _owner(self, place: Place) -> Job | None:
        users = self._users.get(place.top)
        return self._blamed.get(place) or (users[-1] if users else None)

    def _drop(self, unfit: dict[Place, str], job: Job) -> str | None:
        """Remove this task's unfit values. Another's stay, unsaved, since it may yet mend them."""
        problem = None
        for place, reason in unfit.items():
            owner = self._owner(place) or job
            if owner.ended:
                place.undo()
                problem = reason if owner is job else problem
            else:
                self._blamed[place] = owner
        return problem


class _Watched(dict[str, Any]):
    """A dict that tells which of its keys are used."""

    def __init__(self, used: Callable[[object], None]) -> None:
        self._used = used

    def __getitem__(self, key: str) -> Any:
        self._used(key)
        return super().__getitem__(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._used(key)
        super().__setitem__(key, value)

    def get(self, key: str, default: Any = None) -> Any:
        self._used(key)
        return super().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        self._used(key)
        return super().setdefault(key, default)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __ior__(self, other: Any) -> "_Watched":  # type: ignore[override, misc]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)  # a copy or a pickle of it is a plain dict


def _size(memory: dict[str, Any]) -> int:
    return len(json.dumps(memory, ensure_ascii=False))
