"""Applies one worker's change to a memory that another may have changed meanwhile."""

import json
from collections import Counter
from typing import Any

NOT_JSON = (TypeError, ValueError, RuntimeError)  # the last: too deep, or changed by a thread meanwhile

_ABSENT: Any = object()


def merge(memory: dict[str, Any], before: dict[str, Any], after: dict[str, Any]) -> None:
    """Apply to the memory the difference between `before` and `after`.

    It works in place, so a list or a dict that a task is holding stays attached.
    """
    if same(before, after):
        return
    untouched = list(memory) == list(before)
    for key in before.keys() - after.keys():
        memory.pop(key, None)
    for key, new in after.items():
        old, held = before.get(key, _ABSENT), memory.get(key, _ABSENT)
        if old is not _ABSENT and same(old, new):
            continue
        if isinstance(new, dict) and isinstance(held, dict):
            merge(held, old if isinstance(old, dict) else {}, new)
        elif isinstance(new, list) and isinstance(held, list):
            _merge_list(held, old if isinstance(old, list) else [], new)
        else:
            memory[key] = copied(new)
    if untouched and list(memory) != list(after):  # an agent may count on the order of its keys
        memory.update({key: memory.pop(key) for key in after if key in memory})


def copied(value: Any) -> Any:
    """A copy of the value, as it would come back from the store. Raises one of `NOT_JSON` if it cannot."""
    return json.loads(json.dumps(value))


def same(one: object, other: object) -> bool:
    """Whether two values have the same JSON. For `==`, 1 would be True and NaN would not be itself."""
    return fingerprint(one) == fingerprint(other)


def _merge_list(held: list[Any], old: list[Any], new: list[Any]) -> None:
    """The new list, without what the holder has removed and with what the holder has added."""
    items = held.copy()
    was, now = Counter(map(fingerprint, old)), Counter(map(fingerprint, items))
    removed, added = was - now, now - was
    own = [item for item in reversed(items) if _take(added, item)][::-1]
    unchanged = {fingerprint(item): item for item in items}
    kept = [unchanged.pop(fingerprint(item), item) for item in copied(new) if not _take(removed, item)]
    held[: len(items)] = kept + own  # a thread may have appended to it just now


def _take(counts: Counter[str], item: object) -> bool:
    """Use up one of the item's count, and return whether there was one."""
    text = fingerprint(item)
    counts[text] -= 1
    return counts[text] >= 0


def fingerprint(value: object) -> str:
    """The value's JSON, or its identity if it has none."""
    try:
        return json.dumps(value)
    except NOT_JSON:  # its task is told of that later
        return str(id(value))
