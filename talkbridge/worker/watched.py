"""A dict that tells which of its keys are used."""

from collections.abc import Callable, Collection
from typing import Any


def _using_one_key(method: Callable[..., Any]) -> Any:
    def watched(self: "WatchedDict", key: object, /, *args: Any) -> Any:
        self.on_use([key])
        return method(self, key, *args)

    return watched


def _using_all_keys(method: Callable[..., Any]) -> Any:
    def watched(self: "WatchedDict") -> Any:
        self.on_use(list(dict.keys(self)))
        return method(self)

    return watched


class WatchedDict(dict[str, Any]):
    """A dict that calls `on_use` before a value is given out or changed."""

    def __init__(self, on_use: Callable[[Collection[object]], None]) -> None:
        self.on_use = on_use

    __contains__ = _using_one_key(dict.__contains__)
    __getitem__ = _using_one_key(dict.__getitem__)
    __setitem__ = _using_one_key(dict.__setitem__)
    __delitem__ = _using_one_key(dict.__delitem__)
    get = _using_one_key(dict.get)
    pop = _using_one_key(dict.pop)
    setdefault = _using_one_key(dict.setdefault)
    # With an `__iter__` of its own, `dict(…)`, `copy` and `|` go through `__getitem__` too.
    __iter__ = _using_all_keys(dict.__iter__)
    items = _using_all_keys(dict.items)
    values = _using_all_keys(dict.values)
    popitem = _using_all_keys(dict.popitem)
    clear = _using_all_keys(dict.clear)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __ior__(self, other: Any) -> "WatchedDict":  # type: ignore[override, misc]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)  # a copy or a pickle of it is a plain dict
