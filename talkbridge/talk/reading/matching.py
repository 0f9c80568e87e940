"""Follows the room list: which rooms a `match` in the config covers, and from which message on."""

from talkbridge.access.rooms import Rooms
from talkbridge.common.text import one_line
from talkbridge.store import Store
from talkbridge.store.rooms import MatchedRoom
from talkbridge.talk.client.models import Room

# The names of two stored facts. Each maps to the id of the newest message on the server at that moment.
MATCHED_AFTER = "matched after"  # for each `match`, when it was first loaded
AWAITED_AFTER = "awaited after"  # for each listed room, when the bot was first found not to be in it


class RoomMatcher:
    """Starts serving the rooms that a `match` covers, and stops when the bot has left them."""

    def __init__(self, store: Store, rooms: Rooms) -> None:
        self._store = store
        self._rooms = rooms

    def follow_list(self, listed: list[Room], *, full: bool) -> None:
        """Apply a room list from Talk. Only a `full` list shows which rooms are gone."""
        self._rooms.direct.update(room.token for room in listed if room.match == "direct")
        with self._store.transaction():
            self._rooms.note_titles({room.token: one_line(room.display_name) for room in listed})
            if full:
                self._follow_rules(listed)
                self._note_awaited(listed)
                for token in self._rooms.matched.keys() - {room.token for room in listed}:
                    self._remove(token)
            rules = self._store.fact(MATCHED_AFTER) or {} if self._rooms.rules else {}
            for room in listed:
                is_new = room.token not in self._rooms.tokens and room.token not in self._rooms.matched
                is_covered = room.match in rules and room.match in self._rooms.rules
                if is_new and is_covered and room.has_people and not room.remote_server:
                    self._add(room, matched_after=rules[room.match])

    def erase_absent(self, listed: list[Room]) -> None:
        """Erase the finished work of each room that a full list leaves out."""
        self._store.erasure.erase_rooms_except({room.token for room in listed})

    def _follow_rules(self, listed: list[Room]) -> None:
        known, newest = self._store.fact(MATCHED_AFTER) or {}, _newest_id(listed)
        rules = {kind: known.get(kind, newest) for kind in self._rooms.rules}
        if rules != known:
            self._store.set_fact(MATCHED_AFTER, rules)
        for room in list(self._rooms.matched.values()):
            if room.kind not in rules:
                self._rooms.remove_matched(room.token)

    def _note_awaited(self, listed: list[Room]) -> None:
        known, newest = self._store.fact(AWAITED_AFTER) or {}, _newest_id(listed)
        absent = self._rooms.listed.keys() - {room.token for room in listed}
        awaited = {
            token: known.get(token, newest)
            for token in absent | (known.keys() & self._rooms.listed.keys())
            if not self._store.rooms.get(token)
        }
        if awaited != known:
            self._store.set_fact(AWAITED_AFTER, awaited)

    def _add(self, room: Room, matched_after: int) -> None:
        self._store.rooms.unlink(room.token)  # it may have been listed once
        self._rooms.add_matched(MatchedRoom(room.token, room.match, room.last_read_message))
        newest = room.last_message
        if newest.id and newest.id <= matched_after:  # nothing has been said since, so no read is needed
            self._store.rooms.link(room.token, cursor=newest.id, after=newest.id, newest_at=newest.timestamp)

    def _remove(self, token: str) -> None:
        """Stop serving a matched room, and erase its words: the bot can no longer see what is deleted."""
        if self._rooms.by_match(token):
            self._rooms.remove_matched(token)
            self._store.erasure.erase_room(token)


def _newest_id(listed: list[Room]) -> int:
    return max((room.last_message.id or 0 for room in listed if not room.remote_server), default=0)
