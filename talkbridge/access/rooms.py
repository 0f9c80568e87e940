"""The rooms that are served: those that the config lists, and those that a `match` has taken in."""

from collections import Counter
from collections.abc import Set

from talkbridge.config import Config, RoomConfig
from talkbridge.config.sections import Style
from talkbridge.store import Store
from talkbridge.store.rooms import MatchedRoom


class Rooms:
    """A room is known by its token, so that it can be renamed."""

    def __init__(self, config: Config, store: Store) -> None:
        self._table = store.rooms
        self.matched = {room.token: room for room in store.rooms.matched()}
        """Also those that are not served now, because their rule has gone or the config lists them."""
        self.direct = {token for token, room in self.matched.items() if room.kind == "direct"}
        """The one-to-one chats, listed or matched."""
        self.use(config)

    def use(self, config: Config) -> None:
        self._settings = config.rooms
        self.rules: dict[str, str] = {room.match: name for name, room in config.rooms.items() if room.match}
        """The name of each `match` in the config."""
        by_rule = {token: self.rules.get(room.kind) for token, room in self.matched.items()}
        self.listed = {room.token: name for name, room in config.rooms.items() if room.token}
        """The name of each room that the config gives a token for."""
        self._names: dict[str, str] = {token: name for token, name in by_rule.items() if name} | self.listed

    @property
    def tokens(self) -> Set[str]:
        return self._names.keys()

    @property
    def counts(self) -> Counter[str]:
        """How many rooms are served under each name."""
        return Counter(self._names.values())

    def get(self, token: str | None) -> RoomConfig | None:
        return self._settings.get(self.name(token) or "")

    def name(self, token: str | None) -> str | None:
        """Its name in the config. All the rooms of one `match` share that."""
        return self._names.get(token or "")

    def style(self, token: str | None) -> Style:
        """A room that has left the config still gets what it is owed, in the default style."""
        settings = self.get(token)
        return settings.style if settings else "snag"

    def by_match(self, token: str) -> MatchedRoom | None:
        """The room, if it is served only because a `match` covers it."""
        return None if token in self.listed else self.matched.get(token)

    def label(self, token: str) -> str:
        """What to call it for the admin."""
        name = self.name(token)
        return f"{name}/{token}" if name and self._settings[name].match else name or token

    def add_matched(self, room: MatchedRoom) -> None:
        self._table.add_matched(room)
        self.matched[room.token] = room
        self._names[room.token] = self.rules[room.kind]

    def remove_matched(self, token: str) -> None:
        """Forget a matched room. One that the config lists stays as it is."""
        if self.by_match(token):
            self._table.remove_matched(token)
            del self.matched[token]
            self._names.pop(token, None)
