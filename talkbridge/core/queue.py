"""The order in which an agent's waiting tasks start."""

from collections import OrderedDict, deque
from collections.abc import Hashable


class FairQueue:
    """First in, first out within a lane. Lanes take turns, so a flooded room starves no other."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Hashable, deque[int]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def push(self, lane: Hashable, item: int) -> None:
        self._lanes.setdefault(lane, deque()).append(item)

    def pop(self) -> int:
        lane, items = self._lanes.popitem(last=False)
        item = items.popleft()
        if items:
            self._lanes[lane] = items
        return item
