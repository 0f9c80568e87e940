"""The real bridge, serving an `InMemoryRoom` in place of a Nextcloud."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import SecretStr

from talkbridge.config import Config, NextcloudConfig
from talkbridge.daemon import Bridge
from talkbridge.daemon.parts import Parts, StandIns, build
from talkbridge.index.folders import listed_paths
from talkbridge.store import Store
from talkbridge.testing.room import InMemoryRoom
from talkbridge.testing.transport import InMemoryTalk


class InMemoryBridge(Bridge):
    """Serves one room, which the config must list, and leaves out the config's API, webhooks and schedules.

    The database is kept in `store_dir`. The agents keep their folders under the config's `state_dir`.
    """

    def __init__(
        self, config: Config, room: InMemoryRoom, store_dir: Path, agents: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(config, agents=agents, clock=room.clock)
        self.room = room
        self._store_dir = store_dir
        room.account(room.bot).files.update({f"{path}/": b"" for path in listed_paths(config)})

    async def read_documents(self) -> None:
        """Bring the index up to date with the bot's files."""
        if self.indexer and listed_paths(self._first_config):
            await self.indexer.catch_up()

    @property
    def has_work(self) -> bool:
        """Whether anything is left to run, to decide or to post."""
        store = self.core.store
        if store.reminders.rooms_due(self._clock.now()):
            return True
        return bool(store.rooms.with_decisions() or store.posts.rooms_waiting() or not self.core.is_idle)

    @property
    def is_settled(self) -> bool:
        """Whether the bridge has read the whole room, and has no work."""
        return self._has_read_all and not self.has_work

    async def read_room(self) -> None:
        """Take in what is new in the room. Nothing else tells the bridge that there is something."""
        assert self.talk
        if not self._has_read_all:
            await self.talk.posts.rooms.catch_up(self.room.token)

    @property
    def _has_read_all(self) -> bool:
        linked = self.core.store.rooms.get(self.room.token)
        return linked is not None and linked.cursor == self.room.entries[-1].id

    def _stand_ins(self) -> StandIns:
        return StandIns(transport=InMemoryTalk(self.room))

    def _build(self, store: Store) -> Parts:
        config = self._first_config
        nextcloud = NextcloudConfig(
            url="https://cloud.invalid", user=self.room.bot, app_password=SecretStr("none"), max_long_polls=0
        )
        if config.nextcloud:
            nextcloud.max_attachment_size = config.nextcloud.max_attachment_size
        only_the_room: dict[str, object] = {
            "nextcloud": nextcloud,
            "api": None,
            "webhooks": {},
            "schedules": {},
        }
        return build(
            config.model_copy(update=only_the_room), store, self.workers, self._clock, self._stand_ins()
        )
