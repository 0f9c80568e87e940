"""Whether the account behind a user id is enabled, and is still the one that the bridge knows by that id.

A key or a webhook outlives its account, and Nextcloud gives a deleted account's id to anyone. An id that
has never been seen as an account, such as a script's, is left alone.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import anyio
import structlog

from talkbridge.access.directory import AccountUnreadable, DeletionCheck, Directory
from talkbridge.common.clock import DAY, HOUR, MINUTE, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.config.values import folded
from talkbridge.store import Store
from talkbridge.store.accounts import AccountEvidence, Standing, StoredAccount

log = structlog.get_logger()

TRUSTED_FOR = MINUTE
PATIENCE = 2  # seconds that a request waits for Nextcloud, before it goes by what was last seen

_ROUND = 30  # seconds between looks for new keys, and between tries of a look-up that failed


class KnownAccounts:
    """`holders` returns the users who have a key or a webhook. With no `directory`, nobody is ever barred."""

    def __init__(
        self, store: Store, clock: Clock, directory: Directory | None, holders: Callable[[], set[str]]
    ) -> None:
        self._store = store
        self._table = store.accounts
        self._clock = clock
        self._directory = directory
        self._holders = holders
        self.on_deletion: list[Callable[[str, float], None]] = []
        """Called with the user id and the time of the deletion, in the transaction that records it."""
        # All by folded user id.
        self._known = {folded(each.user): each for each in self._table.all()} if directory else {}
        self._looked_up_at: dict[str, float] = {}
        self._heard_at: dict[str, float] = {}
        self._heard_in: defaultdict[str, set[str]] = defaultdict(set)
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._doubted: set[str] = set()
        self._news = Notifier()
        self._is_failing = False

    def get(self, user: str) -> StoredAccount | None:
        return self._known.get(folded(user))

    def is_barred(self, user: str) -> bool:
        account = self.get(user)
        return account is not None and account.standing != "enabled"

    async def learn(self, user: str) -> None:
        """Look the account up, unless it has just been heard in Talk or looked up."""
        if not self._is_within(TRUSTED_FOR, self._heard_at, user):
            await self.learn_holder(user)

    async def learn_holder(self, user: str) -> None:
        """Look the account up, unless that has just been done.

        It never fails: a phone must be able to ask an agent to mend Nextcloud itself.
        """
        if not self._directory or self._is_within(TRUSTED_FOR, self._looked_up_at, user):
            return
        with self._clock.move_on_after(PATIENCE), suppress(AccountUnreadable):
            async with self._locks[folded(user)]:
                if not self._is_within(TRUSTED_FOR, self._looked_up_at, user):
                    await self._look_up(user)
            return
        self._looked_up_at[folded(user)] = self._clock.monotonic()  # so that the next request does not wait
        self._doubted.add(user)

    async def hear(self, user: str, room: str, at: float) -> None:
        """Take a message as proof that its sender was enabled at that monotonic time.

        Their first in a room may be a newcomer's, so it is checked. Raises `AccountUnreadable`.
        """
        person = folded(user)
        if self.is_barred(user):
            async with self._locks[person]:
                await self._look_up(user)
        elif room not in self._heard_in[person]:
            traces = self._traces(user, room)
            try:
                async with self._locks[person]:
                    await self._follow(user, self._traces(user, room))
            except AccountUnreadable:
                if any(trace.room == room for trace in traces):  # another room's fault must not hold this up
                    raise
                self._doubted.add(user)
            self._heard_in[person].add(room)
            if (account := self.get(user)) and account.standing == "deleted":
                self._record(user, "enabled", None)
        self._heard_at[person] = max(at, self._heard_at.get(person, at))

    def doubt(self, user: str) -> None:
        """The user has left or joined a room, which is all that a room shows of a deletion."""
        self._heard_in.pop(folded(user), None)
        if self._traces(user):
            self._doubted.add(user)
            self._news.notify()

    def doubt_all_in(self, room: str) -> None:
        """A deleted account has left the room, and Talk does not say whose."""
        for user in [user for user, rooms in self._heard_in.items() if room in rooms]:
            self.doubt(user)

    async def run(self) -> None:
        """Look up those who are not asking: a deleted person's texts and keys must go all the same."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._go_through_askers)
            while True:
                due = {
                    user for user in self._holders() if not self._is_within(HOUR, self._looked_up_at, user)
                }
                due, self._doubted = due | self._doubted, set()
                for user in due:
                    await self._look_up_or_doubt(user)
                with self._clock.move_on_after(_ROUND):
                    await self._news.wait()

    async def _go_through_askers(self) -> None:
        await self._clock.sleep(HOUR)
        while True:
            for user in self._table.askers():
                await self._clock.sleep(1)
                await self._look_up_or_doubt(user)
            await self._clock.sleep(DAY)

    async def _look_up_or_doubt(self, user: str) -> None:
        try:
            async with self._locks[folded(user)]:
                await self._look_up(user)
        except AccountUnreadable as error:
            self._doubted.add(user)
            if not self._is_failing:
                log.warning("accounts count as they were last seen", error=str(error))
            self._is_failing = True
        else:
            self._is_failing = False

    async def _look_up(self, user: str) -> None:
        assert self._directory
        started, traces = self._clock.monotonic(), self._traces(user)
        fate = await self._follow(user, traces)
        found, known = await self._directory.find(user), self.get(user)
        chat = known.chat if known and fate and fate.trace.room == known.chat else None
        if found:
            if not chat and found.is_enabled and folded(user) in map(folded, self._holders()):
                chat = await self._directory.open_chat(found.user)
            self._record(found.user, "enabled" if found.is_enabled else "disabled", chat)
        elif fate and not fate.deleted_at:  # its back end, such as LDAP, may only be off for a while
            self._record(known.user if known else user, "disabled", chat)
        elif (known.standing != "deleted") if known else traces:
            self._note_deletion(user, self._clock.now())
        self._looked_up_at[folded(user)] = started

    def _traces(self, user: str, room: str | None = None) -> list[AccountEvidence]:
        account = self.get(user)
        chat = [AccountEvidence(account.chat)] if account and account.chat else []
        return chat + self._table.messages_of(user, first=room)

    async def _follow(self, user: str, traces: list[AccountEvidence]) -> DeletionCheck | None:
        """What the first trace that Talk still has says. A deletion is acted on."""
        for trace in traces:
            if self._directory and (fate := await self._directory.follow(trace)):
                if fate.deleted_at:
                    self._note_deletion(user, fate.deleted_at)
                return fate
        return None

    def _note_deletion(self, user: str, at: float) -> None:
        known = self.get(user)
        with self._store.transaction():
            for listener in self.on_deletion:
                listener(user, at)
            self._record(known.user if known else user, "deleted", None)

    def _record(self, user: str, standing: Standing, chat: str | None) -> None:
        known = self.get(user)
        if not known or (known.user, known.standing, known.chat) != (user, standing, chat):
            self._known[folded(user)] = self._table.put(user, standing, chat)
            if standing != (known.standing if known else "enabled"):
                log.warning(f"account {standing}", user=user)

    def _is_within(self, seconds: float, times: dict[str, float], user: str) -> bool:
        return self._clock.monotonic() - times.get(folded(user), -math.inf) < seconds
