"""Keeps the files that the bridge sends in the bot's own Nextcloud folder, within its quota."""

import re
from contextlib import suppress
from http import HTTPStatus

import structlog

from talkbridge.common.clock import DAY
from talkbridge.language import Message, english
from talkbridge.store import Store
from talkbridge.store.posts import Post
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.dav import DavClient, DavEntry, storable_name
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

log = structlog.get_logger()

FOLDER = "talkbridge"
KEPT_AT_LEAST = DAY

_FOLDER_SIZE = 4096  # Nextcloud makes a folder only if this much is free
_REFERENCE = re.compile("[0-9a-f]{32}")
_FULL = Message("file_post.storage_full")
_NOT_OURS = Message("file_post.folder_not_ours", folder=FOLDER)


class MustWait(TalkError):
    """No file can be sent for now. `why` is for the room."""

    def __init__(self, why: Message) -> None:
        super().__init__(english(why))
        self.why = why


class Uploads:
    """The uploaded files. Each has a folder named by its post's reference, so that none replaces another."""

    def __init__(self, store: Store, session: Session) -> None:
        self._store = store
        self._posts = store.posts
        self._session = session
        self._client = OcsClient(session)
        self._dav = DavClient(session)
        self._refused: dict[int, int] = {}
        """The free space at which each post's file did not fit."""

    async def put(self, post: Post, name: str, content: bytes) -> str:
        """Upload the post's file, unless an earlier try did, and return its path."""
        bot, path = self._session.user_id, f"{FOLDER}/{post.reference}/{storable_name(name)}"
        top = await self._dav.entry(bot, FOLDER)
        if top and top.owner != bot:  # anyone can share a folder of that name, and would see every file in it
            raise MustWait(_NOT_OURS)
        if top and await self._dav.entry(bot, path):
            return path
        # While the free space is as it was when the file was refused, sending it again is no use.
        is_futile = post.id in self._refused and self._refused[post.id] == await self._client.free_space()
        if is_futile or not await self._upload(bot, path, content):
            if (free := await self._client.free_space()) is None:
                raise MustWait(_FULL)
            self._refused[post.id], needed = free, len(content) + _FOLDER_SIZE
            await self._prune(bot, max(needed - max(free, 0), 1))
            if not await self._upload(bot, path, content):
                raise MustWait(_FULL)
        self._refused.pop(post.id, None)
        return path

    async def discard(self, post: Post) -> None:
        """Delete the post's upload. If that fails, it is pruned later like a file that was sent."""
        self._refused.pop(post.id, None)
        with suppress(TalkError):
            await self._dav.remove(self._session.user_id, f"{FOLDER}/{post.reference}")

    async def _upload(self, bot: str, path: str, content: bytes) -> bool:
        """Upload the file, and return whether it fitted. Nothing is pruned until the server has said no."""
        try:
            for folder in (FOLDER, path.rpartition("/")[0]):
                await self._dav.make_folder(bot, folder)
            await self._dav.upload(bot, path, content)
        except TalkError as error:
            if error.status != HTTPStatus.INSUFFICIENT_STORAGE:
                raise
            return False
        return True

    async def _prune(self, bot: str, missing: int) -> None:
        """Delete the oldest sent files to free this many bytes. If they are too few, none is deleted."""
        old = [entry for entry in await self._dav.children(bot, FOLDER) if self._may_go(entry)]
        if sum(entry.size for entry in old) < missing:
            raise MustWait(_FULL)
        for entry in sorted(old, key=lambda entry: entry.modified):
            await self._dav.remove(bot, f"{FOLDER}/{entry.name}")
            log.info("pruned a sent file", folder=entry.name, size=entry.size)
            if (missing := missing - entry.size) <= 0:
                return

    def _may_go(self, entry: DavEntry) -> bool:
        if not _REFERENCE.fullmatch(entry.name) or self._session.age(entry.modified) < KEPT_AT_LEAST:
            return False
        post = self._posts.by_reference(entry.name)  # it may have been shared long after its upload
        return not post or (
            post.ended_at is not None and post.ended_at < self._store.age_clock.cutoff(KEPT_AT_LEAST)
        )
