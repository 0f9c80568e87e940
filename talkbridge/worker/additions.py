"""Finds what is new in a memory, so that one value can be taken out without touching the rest.

Another thread may be writing, so each container is copied before it is walked.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from talkbridge.worker.merging import NOT_JSON, copied, fingerprint


class Addition(NamedTuple):
    """A value that a dict or a list did not hold before."""

    holder: dict[Any, Any] | list[Any]
    key: Any
    value: Any
    before: dict[str, Any]
    """What the holder was, if it is a dict."""

    @property
    def is_json(self) -> bool:
        """Whether the value, and its key, would come back from JSON unchanged in kind."""
        try:
            json.dumps(self.value)
            return _has_string_keys({self.key: self.value})
        except NOT_JSON:
            return False

    def undo(self) -> None:
        """Take the value out, and put back the one that it replaced."""
        if isinstance(self.holder, list):
            places = [index for index, item in enumerate(self.holder) if item is self.value]
            if places:
                del self.holder[places[-1]]
        elif self.key in self.before:
            self.holder[self.key] = copied(self.before[self.key])
        else:
            self.holder.pop(self.key, None)


def additions(holder: dict[Any, Any], before: dict[str, Any], keys: Iterable[Any]) -> Iterator[Addition]:
    """What is new under these keys. A new list or dict is one addition, with all that it holds."""
    for key in keys:
        value, old = holder.get(key), before.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            yield from additions(value, old, list(value))
        elif isinstance(value, list) and isinstance(old, list):
            known = Counter(map(fingerprint, old))
            for item in list(value):
                known[text := fingerprint(item)] -= 1
                if known[text] < 0:
                    yield Addition(value, "", item, {})
        elif key in holder and (key not in before or fingerprint(value) != fingerprint(old)):
            yield Addition(holder, key, value, before)


def size(value: object) -> int:
    """In characters of JSON, or 0 if it is not JSON."""
    try:
        return len(json.dumps(value, ensure_ascii=False))
    except NOT_JSON:
        return 0


def _has_string_keys(value: object) -> bool:
    """Whether all its keys are strings. JSON would turn the key 7 into "7" with no error."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _has_string_keys(item) for key, item in list(value.items()))
    return not isinstance(value, list | tuple) or all(map(_has_string_keys, value))
