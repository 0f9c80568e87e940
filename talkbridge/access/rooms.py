"""The rooms that are served: those that the config lists by token, and those that a `match` covers."""

from collections import Counter
from collections.abc import Mapping, Set

from talkbridge.config import Config, RoomConfig
from talkbridge.store import Store
from talkbridge.store.rooms import MatchedRoom

_TITLES = "room_titles"


class Rooms:
    """The served rooms and their settings. Each is known by its token, since its name may change."""

    def __init__(self, config: Config, store: Store) -> None:
        self._store, self._table = store, store.rooms
        self._titles: dict[str, str] = store.fact(_TITLES) or {}
        self.seen_titles = dict(self._titles)
        """What Talk calls each room, listed or not, as far as that has been seen."""
        self.matched = {room.token: room for room in store.rooms.matched()}
        """Every room that a `match` has added, even if that `match` has gone or the room is now listed."""
        self.direct = {token for token, room in self.matched.items() if room.kind == "direct"}
        """The tokens of the one-to-one chats, listed or matched."""
        self.use(config)

    def use(self, config: Config) -> None:
        """Apply a new config."""
        self._settings = config.rooms
        self.rules: dict[str, str] = {room.match: name for name, room in config.rooms.items() if room.match}
        """The config's name for each kind of `match` that it has: "direct" or "group"."""
        by_rule = {token: self.rules.get(room.kind) for token, room in self.matched.items()}
        self.listed = {room.token: name for name, room in config.rooms.items() if room.token}
        """The config's name for each room that it lists, by token."""
        self._names: dict[str, str] = {token: name for token, name in by_rule.items() if name} | self.listed

    @property
    def tokens(self) -> Set[str]:
        return self._names.keys()

    @property
    def counts(self) -> Counter[str]:
        """How many rooms are served under each name."""
        return Counter(self._names.values())

    def get(self, token: str | None) -> RoomConfig | None:
        """The room's settings, or None if it is not served."""
        return self._settings.get(self.name(token) or "")

    def name(self, token: str | None) -> str | None:
        """The room's name in the config. All the rooms of one `match` have the same name."""
        return self._names.get(token or "")

    def title(self, token: str | None) -> str | None:
        """What Talk calls a room that the config lists. People know it by that, and not by its `name`."""
        return self._titles.get(token or "") if token in self.listed else None

    def note_titles(self, titles: Mapping[str, str]) -> None:
        """Keep what Talk calls these rooms, by token, so that it is known before a start's first list."""
        self.seen_titles.update(titles)
        known = {token: self.seen_titles[token] for token in self.listed if token in self.seen_titles}
        if known != self._titles:
            self._store.set_fact(_TITLES, known)
            self._titles = known

    def by_match(self, token: str) -> MatchedRoom | None:
        """The room, if it is served only because a `match` covers it."""
        return None if token in self.listed else self.matched.get(token)

    def label(self, token: str) -> str:
        """The room's name for logs and `status`, such as `ops`, or `direct/TOKEN` for a matched room."""
        name = self.name(token)
        return f"{name}/{token}" if name and self._settings[name].match else name or token

    def add_matched(self, room: MatchedRoom) -> None:
        """Start serving a room that a `match` covers."""
        self._table.add_matched(room)
        self.matched[room.token] = room
        self._names[room.token] = self.rules[room.kind]

    def remove_matched(self, token: str) -> None:
        """Stop serving a matched room. Does nothing for a room that the config lists."""
        if self.by_match(token):
            self._table.remove_matched(token)
            del self.matched[token]
            self._names.pop(token, None)
