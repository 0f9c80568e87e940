"""What the notifications app holds for one user."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from tests.support.simulator.rooms import Room, Row

PAGE = 25

Reason = Literal["invitation", "message", "mention", "reply", "reaction"]


@dataclass(frozen=True, slots=True)
class Notification:
    id: int
    reason: Reason
    room: Room
    row: Row  # the row that caused it


class Inbox:
    def __init__(self) -> None:
        self._by_id: dict[int, Notification] = {}
        self._about_chat: defaultdict[Room, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, notification: Notification) -> None:
        self._by_id[notification.id] = notification
        if notification.reason != "invitation":
            self._about_chat[notification.room].append(notification.id)

    def newest(self) -> list[Notification]:
        return list(itertools.islice(reversed(self._by_id.values()), PAGE))

    def delete(self, id: int) -> None:
        self._by_id.pop(id, None)

    def clear(self) -> None:
        self._by_id.clear()
        self._about_chat.clear()

    def mark_read(self, room: Room) -> None:
        """Reading a room leaves the invitation to it."""
        for id in self._about_chat.pop(room, ()):
            self.delete(id)
