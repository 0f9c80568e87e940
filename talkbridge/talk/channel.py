"""The Talk channel: its parts put together.

`TalkPosts` comes first, because the core is built with its outlets. `TalkChannel` then adds the reading.
"""

import anyio

from talkbridge.access import Access
from talkbridge.boundary import Runner
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.config import NextcloudConfig
from talkbridge.config.rules import own_account_listed
from talkbridge.core import Core, Outlet
from talkbridge.store import Store
from talkbridge.store.health import Health
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import Copies
from talkbridge.talk.deciding.decisions import Decisions
from talkbridge.talk.gate import Gate
from talkbridge.talk.posting.chat_outlet import ChatOutlet
from talkbridge.talk.posting.composer import Composer
from talkbridge.talk.posting.losses import withdraw_unshown
from talkbridge.talk.posting.outbox import Outbox
from talkbridge.talk.posting.reminders import Reminders
from talkbridge.talk.posting.sender import Sender
from talkbridge.talk.posting.snag_outlet import SnagOutlet
from talkbridge.talk.reading.backlog import Backlog
from talkbridge.talk.reading.inbox import Inbox
from talkbridge.talk.reading.linking import Linking
from talkbridge.talk.reading.reader import ReaderParts
from talkbridge.talk.reading.restore import RestoreDetector
from talkbridge.talk.service import TalkRooms
from talkbridge.talk.watching.report import Report
from talkbridge.talk.watching.wakeups import woken_room
from talkbridge.talk.watching.watcher import Watcher


class TalkPosts:
    """The half that speaks, and that the core calls."""

    def __init__(self, store: Store, access: Access, runner: Runner, clock: Clock, session: Session) -> None:
        self.session = session
        self.gate = Gate(access)
        self.sender = Sender(store, session, Composer(store, access, clock, session))
        self.outbox = Outbox(store, access, clock, session, self.gate, self.sender)
        self.rooms = TalkRooms(store, access, clock, session, self.gate)
        self._reminders = Reminders(clock)
        self.outlets: list[Outlet] = [
            style(store, access, runner, clock, self._reminders) for style in (SnagOutlet, ChatOutlet)
        ]

    async def run(self) -> None:
        """Stay signed in and send posts. This outlasts the reading, so that the last answers go out."""
        async with self.session.connection, anyio.create_task_group() as group:
            group.start_soon(self.session.run)
            group.start_soon(self.outbox.run)
            group.start_soon(self._reminders.run)


class TalkChannel:
    def __init__(self, core: Core, posts: TalkPosts) -> None:
        self.posts = posts
        self._core = core
        self._session = session = posts.session
        self._client = OcsClient(session)
        self._copies = Copies(core, session)
        self._decisions = Decisions(core, session, self._copies)
        witness = RestoreDetector(core, session)
        inbox = Inbox(core, session, posts.sender, self._copies, self._decisions, witness)
        backlog = Backlog(core.clock, core.store.posts)
        parts = ReaderParts(
            core, session, posts.gate, Linking(core, session), witness, inbox, backlog, Notifier()
        )
        self._watcher = Watcher(parts, self._copies)
        self._report = Report(core, session, self._watcher, [posts.outbox.errors, self._decisions.errors])

    async def listen(self) -> None:
        """Read the rooms. Raises `ConfigError` if the bot account turns out to be one of the users."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._watcher.note_start)
            await self._session.signed_in()
            for key, problem in own_account_listed(self._core.config, self._session.user_id):
                raise self._core.config.error(key, problem)
            group.start_soon(self._watcher.run)
            group.start_soon(withdraw_unshown, self._core.store.posts, self._core.proposals)
            group.start_soon(self.posts.gate.serve, self._watcher.readers.catch_up)
            group.start_soon(self._decisions.run, self._watcher.readers.catch_up)

    def reload(self, config: NextcloudConfig) -> None:
        self._session.use(config)
        self._watcher.follow_config()

    def health(self) -> Health:
        return self._report.health()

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
        await self._watcher.readers.catch_up(proposal.room)
        copies = self._copies.ids(proposal.number)
        try:
            self._copies.inspect(proposal.number, copies, await self._client.find(proposal.room, copies))
        except TalkError:
            return False
        return True
