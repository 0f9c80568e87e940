"""Finds single values within a memory, so that one can be left out without touching the rest.

Another thread may be writing, so each container is copied before it is walked.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from talkbridge.worker.merging import NOT_JSON, copied

_DEEPEST = 100
_ABSENT: Any = object()
_SCALARS = (str, int, float, type(None))


class Place:
    """One value, in the dict or the list that holds it."""

    def __init__(self, holder: Any, key: Any, value: Any, saved: Any, parent: "Place | None") -> None:
        self.holder = holder
        self.key = key
        self.value = value
        self.saved = saved
        """What is saved in its stead."""
        self.top: object = parent.top if parent else key
        self.within: tuple[int, ...] = (*(parent.within if parent else ()), id(holder))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return id(self.holder), self.key, id(self.value)

    @property
    def size(self) -> int:
        return len(_text([self.key, self.value]))

    def undo(self) -> None:
        if isinstance(self.holder, list):
            for index in reversed(range(len(self.holder))):
                if self.holder[index] is self.value:
                    del self.holder[index]
                    return
        elif self.saved is _ABSENT:
            self.holder.pop(self.key, None)
        else:
            self.holder[self.key] = copied(self.saved)


class Snapshot(NamedTuple):
    items: list[tuple[Any, Any]]
    flaws: list[Place]


def places_in(holder: Any, saved: Any, parent: Place | None = None) -> list[Place]:
    """Positions in a list shift, so an item's key is how often the same object comes before it."""
    if isinstance(holder, dict):
        saved = saved if isinstance(saved, dict) else {}
        items = list(holder.items())
        return [Place(holder, key, value, saved.get(key, _ABSENT), parent) for key, value in items]
    places, seen = [], Counter[int]()
    for value in list(holder):
        places.append(Place(holder, seen[id(value)], value, _ABSENT, parent))
        seen[id(value)] += 1
    return places


def snapshot(places: list[Place], left_out: Collection[Place] = ()) -> Snapshot:
    """A copy of the values, with what is saved in the stead of each that is left out or is not JSON."""
    kept, flaws = [], []
    for place in places:
        value, inner = _copy(place, left_out)
        flaws += inner
        if value is not _ABSENT:
            kept.append((place.key, value))
    return Snapshot(kept, flaws)


def _copy(place: Place, left_out: Collection[Place]) -> tuple[Any, list[Place]]:
    value = place.value
    if isinstance(place.holder, dict) and not isinstance(place.key, str):  # JSON would turn 7 into "7"
        return _ABSENT, [place]
    if left_out and place in left_out:
        return place.saved, []
    if isinstance(value, _SCALARS):
        too_many_digits = isinstance(value, int) and value.bit_length() > 64 and not _text(value)
        return (place.saved, [place]) if too_many_digits else (value, [])
    endless = id(value) in place.within or len(place.within) > _DEEPEST
    if endless or not isinstance(value, dict | list | tuple):
        return place.saved, [place]
    inner = snapshot(places_in(value, place.saved, place), left_out)
    if inner.flaws and isinstance(value, tuple):  # it cannot be mended in place
        return place.saved, [place]
    return dict(inner.items) if isinstance(value, dict) else [item for _, item in inner.items], inner.flaws


def additions(place: Place, *, shared: bool) -> Iterator[Place]:
    """What is new at or under this place. A new list or dict is one addition, unless tasks share it."""
    value, saved = place.value, place.saved
    if isinstance(value, dict) and (shared or isinstance(saved, dict)):
        for inner in places_in(value, saved, place):
            yield from additions(inner, shared=shared and len(inner.within) < 3)
    elif isinstance(value, list) and (shared or isinstance(saved, list)):
        old = Counter(map(_text, saved if isinstance(saved, list) else ()))
        for inner in places_in(value, saved, place):
            old[text := _text(inner.value)] -= 1
            if old[text] < 0:
                yield inner
    elif saved is _ABSENT or _text(value) != _text(saved):
        yield place


def _text(value: object) -> str:
    with suppress(*NOT_JSON):
        return json.dumps(value, ensure_ascii=False)
    return ""
