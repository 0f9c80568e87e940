"""The Talk channel: its parts put together, and what the rest of the bridge may ask of it."""

import anyio
import structlog

from talkbridge.config import NextcloudConfig
from talkbridge.config.rules import own_account_listed
from talkbridge.core import Core
from talkbridge.health import SILENT_AFTER, Health, RoomHealth
from talkbridge.outputs import Failed
from talkbridge.store.proposals import OPEN, StoredProposal
from talkbridge.store.tasks import File
from talkbridge.talk.deciding.copies import Copies
from talkbridge.talk.deciding.decisions import Decisions
from talkbridge.talk.posting.outbox import Outbox
from talkbridge.talk.reading.inbox import Inbox
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.connection import TalkError, TooLarge
from talkbridge.talk.server.session import Session
from talkbridge.talk.watching.wakeups import woken_room
from talkbridge.talk.watching.watcher import Watcher

log = structlog.get_logger()

_TEND_EVERY = 30


class TalkChannel:
    def __init__(self, core: Core, config: NextcloudConfig) -> None:
        self._core = core
        self._session = session = Session(config, core.clock)
        self._client = Client(session)
        self._outbox = Outbox(core, session)
        self._copies = Copies(core, session)
        self._decisions = Decisions(core, session, self._copies)
        self._watcher = Watcher(
            core, session, Inbox(core, session, self._outbox, self._copies, self._decisions)
        )
        self._deciding: dict[str, str | None] = {}  # each room with a `go` in hand, and any error
        core.executor.catch_up = self._catch_up
        core.tasks.requests.download = self._download

    async def speak(self) -> None:
        """Stay signed in and send posts. This outlasts `listen`, so that the last answers go out."""
        async with self._session.connection, anyio.create_task_group() as group:
            group.start_soon(self._session.run)
            group.start_soon(self._outbox.run)

    async def listen(self) -> None:
        """Read the rooms. Raises `ConfigError` if the bot account turns out to be one of the users."""
        await self._session.signed_in()
        config = self._core.roster.config
        for key, problem in own_account_listed(config, self._session.user_id):
            raise config.error(key, problem)
        async with anyio.create_task_group() as group:
            group.start_soon(self._watcher.run)
            group.start_soon(self._decide)
            group.start_soon(self._tend_proposals)

    async def started(self) -> None:
        """Return once the first sign-in has failed, or every room has been read or has failed."""
        await self._session.changed.until(lambda: self._session.user_id or self._session.error)
        readers, tokens = self._watcher.readers, self._core.roster.config.room_names
        if not self._session.error:
            for token in tokens:
                await self._watcher.changed.until(
                    lambda: (reader := readers.get(token)) and (reader.read_at or reader.error)  # noqa: B023
                )

    async def flush(self) -> None:
        await self._outbox.flush()

    def reload(self, config: NextcloudConfig) -> None:
        self._session.use(config)
        self._watcher.follow_config()

    def health(self) -> Health:
        names = self._core.roster.config.room_names
        return Health(
            at=self._core.clock.now(),
            error=self._session.error,
            rooms={name: self._room_health(token) for token, name in names.items()},
            polls=self._watcher.polls.held,
            wakeups=self._watcher.wakeups.arriving,
        )

    def wake(self, random: str, signature: str, body: bytes) -> bool:
        """Take a call from Talk's webhook bot, and return whether it was signed with our secret."""
        secret = self._session.connection.config.wake_secret
        token = woken_room(secret.get_secret_value(), random, signature, body) if secret else None
        if token:
            self._watcher.wake(token)
        return token is not None

    async def members(self, token: str) -> set[str] | None:
        """The room's members now, or None if Talk cannot say. It waits while we are not signed in."""
        try:
            return await self._client.members(token)
        except TalkError:
            return None

    async def inspect(self, proposal: StoredProposal) -> bool:
        """Before an approval from outside its room: catch up there, and withdraw it if it was tampered with.

        Returns whether that could be done. It waits while Talk is down, so give it a deadline.
        """
        assert proposal.room
        await self._catch_up(proposal.room)
        copies = self._copies.ids(proposal.number)
        try:
            self._copies.inspect(proposal.number, copies, await self._client.find(proposal.room, copies))
        except TalkError:
            return False
        return True

    def _room_health(self, token: str) -> RoomHealth:
        clock, reader = self._core.clock, self._watcher.readers.get(token)
        error = (
            (reader.error if reader else None) or self._outbox.errors.get(token) or self._deciding.get(token)
        )
        if not reader or reader.read_at is None:
            return RoomHealth(read_at=None, error=error, healthy=False)
        silence = clock.monotonic() - reader.read_at
        if silence >= SILENT_AFTER:
            error = error or self._watcher.error or self._session.error or "no read has succeeded lately"
        return RoomHealth(
            read_at=clock.now() - silence, error=error, healthy=not (error or self._session.error)
        )

    async def _catch_up(self, token: str) -> None:
        readers = self._watcher.readers
        await self._watcher.changed.until(
            lambda: token in readers or not self._core.roster.config.room(token)
        )
        if reader := readers.get(token):
            await reader.catch_up()

    async def _decide(self) -> None:
        async with anyio.create_task_group() as group:
            while True:
                for token in self._core.store.rooms.with_decisions() - self._deciding.keys():
                    self._deciding[token] = None
                    group.start_soon(self._decide_in, token)
                await self._decisions.added.wait()

    async def _decide_in(self, token: str) -> None:
        failures = 0
        while waiting := self._core.store.rooms.decisions(token):
            await self._catch_up(token)  # a later deny wins
            try:
                for decision in waiting:
                    await self._decisions.confirm(decision)
            except TalkError as error:
                failures += 1
                self._deciding[token] = f"cannot confirm a decision: {error}"
                log.warning("cannot confirm a decision yet", number=waiting[0].number, error=str(error))
                await self._core.clock.sleep(error.wait_after(failures))
        del self._deciding[token]

    async def _tend_proposals(self) -> None:
        """Edits and reactions are not in the room list, so rooms with open proposals are read in turn."""
        turn = 0
        while True:
            proposals = self._core.store.proposals.in_state(*OPEN)
            tokens = sorted({proposal.room or "" for proposal in proposals} & self._watcher.readers.keys())
            for token in tokens:
                if not self._watcher.readers[token].error and self._watcher.readers[token].read_at:
                    self._copies.repost(token)
            if tokens:
                turn += 1
                self._watcher.readers[tokens[turn % len(tokens)]].nudge()
            await self._core.clock.sleep(_TEND_EVERY)

    async def _download(self, file: File) -> bytes:
        largest = self._session.connection.config.max_attachment_size
        too_large = Failed(f"{file.name} is larger than the limit of {largest.human_readable(decimal=True)}.")
        if file.size > largest:
            raise too_large
        await self._session.signed_in()
        try:
            return await self._client.download(self._session.user_id, file.path, largest)
        except TooLarge:
            raise too_large from None
        except TalkError as error:
            log.warning("cannot download", error=str(error), status=error.status)
            raise Failed(f"{file.name} could not be downloaded.") from None
