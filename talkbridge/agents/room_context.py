"""Chooses the room's messages that a model is shown, and the request of the chat that each comes before.

A follow-up keeps the messages that were shown before, in their places, and adds the new ones last. Showing
simply the latest would shift the whole prompt, and the model's server would have to read all of it again.
"""

from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Sequence

from talkbridge.sdk.request import Request, Said, Turn

ROOM_CONTEXT = 20  # messages, in chat style

_MOST_SHOWN = 3  # times the limit, before the oldest give way
_MOST_READ = 5  # times the limit: a chat's own messages are among them
_MOST_STARTS = 1000


class RoomContext:
    """Shows up to `limit` messages before each request. It remembers only where each user's began."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._starts: OrderedDict[tuple[str | None, int], None] = OrderedDict()

    async def before_each(self, request: Request, earlier: Sequence[Turn]) -> list[list[Said]]:
        """The messages before each of the chat's `earlier` requests, and then before this one.

        Raises `Failed` if the room cannot be read.
        """
        limit = (0 if request.spoken else ROOM_CONTEXT) if self._limit is None else self._limit
        if not limit or request.direct:  # a direct chat is all in the history
            return [[] for _ in range(len(earlier) + 1)]
        ids = [turn.message_id or 0 for turn in earlier]
        others = [
            said
            for said in await request.aconversation(limit * _MOST_READ if earlier else limit)
            if said.id not in ids and not (said.by_bot and said.reply_to in ids)
        ]
        starts = [index for index, said in enumerate(others) if (request.user, said.id) in self._starts]
        groups = _grouped(others[starts[-1] :], ids, limit) if starts else []
        if not groups or sum(map(len, groups)) > limit * _MOST_SHOWN:
            groups = _grouped(others[-limit:], ids, limit)
        if first := next((group[0] for group in groups if group), None):
            self._remember(request.user, first.id)
        return groups

    def _remember(self, user: str | None, message_id: int) -> None:
        self._starts[user, message_id] = None
        self._starts.move_to_end((user, message_id))
        if len(self._starts) > _MOST_STARTS:
            self._starts.popitem(last=False)


def _grouped(messages: Sequence[Said], ids: Sequence[int], limit: int) -> list[list[Said]]:
    """The latest `limit` of the messages before each of these ids, and of those after the last."""
    groups: list[list[Said]] = [[] for _ in range(len(ids) + 1)]
    for said in messages:
        groups[bisect_right(ids, said.id)].append(said)
    return [group[-limit:] for group in groups]
