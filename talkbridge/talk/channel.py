"""Puts the Talk channel together.

`TalkPosts` comes first, because the core is built with its outlets. `TalkChannel` then adds the reading.
"""

from functools import partial

import anyio

from talkbridge.access import Access
from talkbridge.boundary import Runner
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.timers import Timers
from talkbridge.config import NextcloudConfig
from talkbridge.config.rules import own_account_listed
from talkbridge.core import Outlet
from talkbridge.core.proposals import Proposals
from talkbridge.core.recovery import Recovery
from talkbridge.core.tasks import Tasks
from talkbridge.store import Store
from talkbridge.store.health import Health
from talkbridge.store.proposals import StoredProposal
from talkbridge.talk.catch_up import CatchUpRequests
from talkbridge.talk.checked_rooms import CheckedRooms
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.deciding.decisions import RoomDecisions
from talkbridge.talk.deciding.intents import IntentResolver
from talkbridge.talk.direct_chats import DirectChats
from talkbridge.talk.posting.composer import Composer
from talkbridge.talk.posting.forwarding import Forwarding
from talkbridge.talk.posting.losses import withdraw_unshown
from talkbridge.talk.posting.outbox import Outbox
from talkbridge.talk.posting.outlet import RoomOutlet
from talkbridge.talk.posting.sender import Sender
from talkbridge.talk.reading.background import BackgroundReads
from talkbridge.talk.reading.commands import RoomCommands
from talkbridge.talk.reading.fetching import Fetcher
from talkbridge.talk.reading.inbox import Inbox
from talkbridge.talk.reading.linking import RoomLinker
from talkbridge.talk.reading.matching import RoomMatcher
from talkbridge.talk.reading.pages import Pages
from talkbridge.talk.reading.reader import Reader
from talkbridge.talk.reading.relay import Relay
from talkbridge.talk.reading.requests import RoomRequests
from talkbridge.talk.restore.detector import RestoreDetector
from talkbridge.talk.service import TalkRooms
from talkbridge.talk.watching.health import HealthReporter
from talkbridge.talk.watching.readers import Readers
from talkbridge.talk.watching.wakeups import room_of_wakeup
from talkbridge.talk.watching.watcher import Watcher


class TalkPosts:
    """The sending half of the channel, with the outlet and the `RoomService` that the core is given."""

    def __init__(
        self, store: Store, access: Access, runner: Runner, clock: Clock, session: Session, lookup: RoomLookup
    ) -> None:
        self.session = session
        self.checked = CheckedRooms(access.rooms)
        self.catch_ups = CatchUpRequests()
        self.lookup = lookup
        self.direct_chats = DirectChats(access.rooms, session)
        access.accounts.on_deletion.append(lambda user, _: self.direct_chats.forget(user))
        forwarding = Forwarding(store, access, self.direct_chats)
        self.sender = Sender(store, session, Composer(store, access, clock, lookup, forwarding), forwarding)
        self.outbox = Outbox(store, access, clock, session, self.checked, self.sender)
        self.rooms = TalkRooms(
            store, access, clock, session, self.checked, self.catch_ups, self.lookup, self.direct_chats
        )
        self._timers = Timers(clock)
        self.outlets: list[Outlet] = [RoomOutlet(store, access, runner, clock, self._timers)]

    async def run(self) -> None:
        """Stay signed in and send posts. This outlasts the reading, so that the last answers go out."""
        async with self.session.connection, anyio.create_task_group() as group:
            group.start_soon(self.session.run)
            group.start_soon(self.outbox.run)
            group.start_soon(self._timers.run)


class TalkChannel:
    """The reading half of the channel, which gives the core its tasks and decisions."""

    def __init__(
        self,
        store: Store,
        access: Access,
        runner: Runner,
        clock: Clock,
        tasks: Tasks,
        proposals: Proposals,
        recovery: Recovery,
        posts: TalkPosts,
    ) -> None:
        self.posts = posts
        self._store = store
        self._access = access
        self._proposals = proposals
        self._session = session = posts.session
        self._client = OcsClient(session)
        rooms = access.rooms
        # What a row does.
        restores = RestoreDetector(store, rooms, session, recovery)
        intents = IntentResolver(store, access, runner, clock, session)
        self._copies = copies = ProposalCopies(store, rooms, clock, session, proposals)
        self._decisions = RoomDecisions(store, rooms, clock, session, proposals, intents, copies, restores)
        self.commands = commands = RoomCommands(store, access, tasks, runner)
        requests = RoomRequests(store, access, session, tasks, commands, restores)
        relay = Relay(store, access, session, restores)
        fetcher = Fetcher(store, access, session, intents, self._decisions, relay, posts.lookup)
        inbox = Inbox(store, rooms, session, fetcher, requests, self._decisions, relay, copies, posts.sender)
        # How a room is read.
        linker = RoomLinker(store, rooms, proposals, session)
        pages = Pages(store, rooms, clock, session, posts.checked, linker, restores, inbox)
        background, changed = BackgroundReads(clock, store.posts), Notifier()
        # When each room is read.
        readers = Readers(
            access,
            store.proposals,
            proposals,
            session,
            partial(
                Reader, clock=clock, session=session, pages=pages, background=background, changed=changed
            ),
            checked=posts.checked,
            matcher=RoomMatcher(store, rooms),
            linker=linker,
            background=background,
            changed=changed,
        )
        posts.direct_chats.on_opened = lambda room: readers.follow_changes([room], clock.monotonic())
        self._watcher = Watcher(store, rooms, clock, session, readers, posts.checked, changed, self._copies)
        self._health = HealthReporter(
            rooms, clock, session, self._watcher, [posts.outbox.errors, self._decisions.errors]
        )

    async def listen(self) -> None:
        """Read the rooms. Raises `ConfigError` if the bot account turns out to be one of the users."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._watcher.note_start)
            await self._session.signed_in()
            for key, problem in own_account_listed(self._access.config, self._session.user_id):
                raise self._access.config.error(key, problem)
            group.start_soon(self._watcher.run)
            group.start_soon(withdraw_unshown, self._store, self._proposals)
            group.start_soon(self.posts.catch_ups.serve, self._watcher.readers.catch_up)
            group.start_soon(self._decisions.run, self._watcher.readers.catch_up)

    def reload(self, config: NextcloudConfig) -> None:
        self._session.use(config)
        self._watcher.follow_config()

    def health(self) -> Health:
        return self._health.health()

    def wake(self, random: str, signature: str, body: bytes) -> bool:
        """Take a call from Talk's webhook bot, and return whether it was signed with our secret."""
        secret = self._session.connection.config.wake_secret
        token = room_of_wakeup(secret.get_secret_value(), random, signature, body) if secret else None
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
        """Catch up with the proposal's room, and withdraw the proposal if it was tampered with.

        Call it before an approval from outside that room. It returns whether the check could be made, and
        waits while Talk is down, so give it a deadline.
        """
        assert proposal.room
        await self._watcher.readers.catch_up(proposal.room)
        copies = self._store.copies.message_ids(proposal.number)
        try:
            self._copies.inspect(proposal.number, copies, await self._client.find(proposal.room, copies))
        except TalkError:
            return False
        return True
