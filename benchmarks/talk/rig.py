"""The bots that the measures share. Each starts when first needed, since real rooms are slow to make."""

from functools import cached_property
from typing import TypeVar

from benchmarks.server import Server
from benchmarks.talk.bots import Bot, Bridge, Floor, MatchedBridge, OtherBridge, WokenBridge
from benchmarks.talk.settings import Settings

_BotT = TypeVar("_BotT", bound=Bot)


class Rig:
    def __init__(self, server: Server, settings: Settings) -> None:
        self.server = server
        self.settings = settings
        self.running: list[Bot] = []

    @cached_property
    def floor(self) -> Floor:
        return self._started(Floor(self.server, rooms=1))

    @cached_property
    def small(self) -> Bridge:
        return self._started(Bridge(self.server, self.settings.rooms))

    @cached_property
    def matched(self) -> Bridge:
        return self._started(MatchedBridge(self.server, self.settings.rooms))

    @cached_property
    def large(self) -> Bridge:
        return self._started(Bridge(self.server, self.settings.many_rooms, visited=self.settings.rooms))

    @cached_property
    def woken(self) -> Bridge | None:
        """None on a real server that we cannot install a bot on."""
        if not (self.server.simulator or self.settings.occ):
            return None
        settings = self.settings
        return self._started(WokenBridge(self.server, settings.many_rooms, settings.rooms, settings.occ))

    @cached_property
    def other(self) -> Bridge | None:
        if not self.settings.against:
            return None
        return self._started(OtherBridge(self.server, self.settings.rooms, self.settings.against))

    def to_compare(self) -> list[Bridge]:
        return [bridge for bridge in (self.other, self.small, self.large, self.woken) if bridge]

    def _started(self, bot: _BotT) -> _BotT:
        bot.start()
        self.running.append(bot)
        return bot
