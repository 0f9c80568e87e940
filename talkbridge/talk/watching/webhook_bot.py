"""Enables the installed webhook bot in each room where the bot account may, as in every direct chat."""

from collections.abc import Iterable

import structlog

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.store import Store
from talkbridge.talk.client.bots import BotClient
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.session import Session
from talkbridge.talk.watching.wakeups import Wakeups

log = structlog.get_logger()

USUAL_NAME = "talkbridge"

_FACT = "webhook bot"
_LOOK_AGAIN_AFTER = MINUTE


class WebhookBot:
    """Enables the webhook bot only once in each room, so that a moderator can turn it off for good."""

    def __init__(self, store: Store, rooms: Rooms, clock: Clock, session: Session, wakeups: Wakeups) -> None:
        self._store = store
        self._rooms = rooms
        self._clock = clock
        self._session = session
        self._client = BotClient(session)
        self._wakeups = wakeups
        saved = store.fact(_FACT) or {}
        self._id: int | None = saved.get("id")
        self._enabled_in = set[str](saved.get("rooms", ()))
        self._is_id_current = False
        self._moderated: set[str] = set()
        self._added = Notifier()

    def follow(self, served: Iterable[Room]) -> None:
        """Queue those of the rooms that the bot account moderates."""
        if new := {room.token for room in served if room.is_ours_to_moderate} - self._moderated:
            self._moderated |= new
            self._added.notify()

    def follow_config(self) -> None:
        self._added.notify()

    async def run(self) -> None:
        while True:
            await self._added.until(self._has_work)
            self._moderated &= self._rooms.tokens
            try:
                is_done = await self._enable_everywhere()
            except TalkError as error:
                log.warning("cannot enable the webhook bot", error=str(error))
                is_done = False
            finally:  # also when the bridge stops half way
                self._save()
            if not is_done:
                self._is_id_current = False
                await self._clock.sleep(_LOOK_AGAIN_AFTER)

    def _has_work(self) -> bool:
        if not self._session.connection.config.wake_secret:
            return False
        return bool(self._moderated - self._enabled_in if self._is_id_current else self._moderated)

    async def _enable_everywhere(self) -> bool:
        """Enable the webhook bot in each queued room. Returns False if it is not installed."""
        for token in self._moderated - self._enabled_in or list(self._moderated)[:1]:
            try:
                if not (self._is_id_current or await self._find(token)):
                    return False
                if self._id is not None and token not in self._enabled_in:
                    await self._client.enable(token, self._id)
                    self._enabled_in.add(token)
                    self._wakeups.expect(token)
            except TalkError as error:
                if not error.is_refusal:
                    raise
                self._moderated.discard(token)  # until a list shows the room again
                self._is_id_current = False  # the bot may have been installed anew
        return True

    def _save(self) -> None:
        self._enabled_in &= self._rooms.tokens
        if self._id is not None:
            self._store.set_fact(_FACT, {"id": self._id, "rooms": sorted(self._enabled_in)})

    async def _find(self, token: str) -> bool:
        """Look up our webhook bot's id, and return whether exactly one bot has our name.

        Talk does not show a bot's address, and to enable the wrong one would send the chat elsewhere.
        """
        installed = await self._client.installed(token)
        ours = [bot.id for bot in installed if bot.name == self._session.user_id]
        ours = ours or [bot.id for bot in installed if bot.name == USUAL_NAME]
        if len(ours) != 1:
            return False
        if ours[0] != self._id:
            self._id, self._enabled_in = ours[0], set()
        self._is_id_current = True
        return True
