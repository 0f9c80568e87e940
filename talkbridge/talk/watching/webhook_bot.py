"""Enables the installed webhook bot in each room where the bot account may, as in every direct chat."""

from collections.abc import Iterable

import structlog

from talkbridge.common.clock import MINUTE
from talkbridge.common.notifier import Notifier
from talkbridge.core import Core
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
    """It enables the bot once in each room, so a moderator who turns it off again has the last word."""

    def __init__(self, core: Core, session: Session, wakeups: Wakeups) -> None:
        self._core = core
        self._session = session
        self._client = BotClient(session)
        self._wakeups = wakeups
        saved = core.store.fact(_FACT) or {}
        self._id: int | None = saved.get("id")
        self._enabled_in = set[str](saved.get("rooms", ()))
        self._is_id_current = False
        self._moderated: set[str] = set()
        self._added = Notifier()

    def follow(self, served: Iterable[Room]) -> None:
        if new := {room.token for room in served if room.is_ours_to_moderate} - self._moderated:
            self._moderated |= new
            self._added.notify()

    def follow_config(self) -> None:
        self._added.notify()

    async def run(self) -> None:
        while True:
            await self._added.until(self._has_work)
            self._moderated &= self._core.access.rooms.tokens
            try:
                is_done = await self._enable_everywhere()
            except TalkError as error:
                log.warning("cannot enable the webhook bot", error=str(error))
                is_done = False
            finally:  # also when the bridge stops half way
                self._save()
            if not is_done:
                self._is_id_current = False
                await self._core.clock.sleep(_LOOK_AGAIN_AFTER)

    def _has_work(self) -> bool:
        if not self._session.connection.config.wake_secret:
            return False
        return bool(self._moderated - self._enabled_in if self._is_id_current else self._moderated)

    async def _enable_everywhere(self) -> bool:
        """Returns False if the bot is not installed."""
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
        self._enabled_in &= self._core.access.rooms.tokens
        if self._id is not None:
            self._core.store.set_fact(_FACT, {"id": self._id, "rooms": sorted(self._enabled_in)})

    async def _find(self, token: str) -> bool:
        """Talk shows no bot's address, so ours is known by its name. A guess could send chats elsewhere."""
        installed = await self._client.installed(token)
        ours = [bot.id for bot in installed if bot.name == self._session.user_id]
        ours = ours or [bot.id for bot in installed if bot.name == USUAL_NAME]
        if len(ours) != 1:
            return False
        if ours[0] != self._id:
            self._id, self._enabled_in = ours[0], set()
        self._is_id_current = True
        return True
