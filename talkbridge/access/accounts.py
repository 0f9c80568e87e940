"""Tracks whether each user's Nextcloud account is enabled, disabled or deleted.

An API key or a webhook outlives its account, and Nextcloud lets a new account take a deleted one's id. An id
that has never been seen as an account, such as a script's, is never barred.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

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
LOOKUP_TIMEOUT = 2  # seconds that a request waits for Nextcloud, before it goes by what was last seen

_RECHECK_EVERY = 30  # seconds between looks for new keys, and between tries of a look-up that failed


class _SharedCheck(NamedTuple):
    """A check for a user's deletion, by evidence that is as old as any room's."""

    newest_row: int
    """All rooms share one counter, so each row up to this one was written before the check."""
    at: float


class KnownAccounts:
    """The last known state of each account, kept up to date from Nextcloud.

    `holders` returns the users who have a key or a webhook. With no `directory`, nobody is ever barred.
    """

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
        self._shared_checks: dict[str, _SharedCheck] = {}
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._newest_row = 0
        self._to_recheck: set[str] = set()
        self._recheck_added = Notifier()
        self._is_failing = False

    def get(self, user: str) -> StoredAccount | None:
        return self._known.get(folded(user))

    def is_barred(self, user: str) -> bool:
        """Whether the account was disabled or deleted when it was last seen."""
        account = self.get(user)
        return account is not None and account.standing != "enabled"

    async def refresh_unless_heard(self, user: str) -> None:
        """Like `refresh`, but skipped if the user wrote in Talk within `TRUSTED_FOR`."""
        if not self._is_within(TRUSTED_FOR, self._heard_at, user):
            await self.refresh(user)

    async def refresh(self, user: str) -> None:
        """Look the account up, unless that was done within `TRUSTED_FOR`.

        If Nextcloud does not answer, the last known state stands: a phone must be able to ask an agent to
        repair Nextcloud itself.
        """
        if not self._directory or self._is_within(TRUSTED_FOR, self._looked_up_at, user):
            return
        with self._clock.move_on_after(LOOKUP_TIMEOUT), suppress(AccountUnreadable):
            async with self._locks[folded(user)]:
                if not self._is_within(TRUSTED_FOR, self._looked_up_at, user):
                    await self._look_up(user)
            return
        self._looked_up_at[folded(user)] = self._clock.monotonic()  # so that the next request does not wait
        self._to_recheck.add(user)

    async def note_message(self, user: str, room: str, row_id: int, at: float) -> None:
        """Take a row as proof that its sender was enabled at the monotonic time `at`.

        A user's first message in a room may come from a new account with a deleted one's id, so that is
        checked. Raises `AccountUnreadable`.
        """
        person, self._newest_row = folded(user), max(row_id, self._newest_row)
        if self.is_barred(user):
            async with self._locks[person]:
                await self._look_up(user)
        elif room not in self._heard_in[person]:
            evidence = self._evidence(user, room)
            try:
                async with self._locks[person]:
                    if not await self._check_for_all_rooms(user, row_id):
                        await self._check_deletion(user, self._evidence(user, room))
            except AccountUnreadable:
                if any(each.room == room for each in evidence):  # another room's fault must not hold this up
                    raise
                self._to_recheck.add(user)
            self._heard_in[person].add(room)
            if (account := self.get(user)) and account.standing == "deleted":
                self._record(user, "enabled", None)
        self._heard_at[person] = max(at, self._heard_at.get(person, at))

    def recheck(self, user: str) -> None:
        """Have the account checked again after its user left or joined a room: it may have been deleted."""
        self._heard_in.pop(folded(user), None)
        if self._evidence(user):
            self._to_recheck.add(user)
            self._recheck_added.notify()

    def recheck_all_in(self, room: str) -> None:
        """Have everyone heard in this room checked again: an unnamed, deleted account has left it."""
        for user in [user for user, rooms in self._heard_in.items() if room in rooms]:
            self.recheck(user)

    async def run(self) -> None:
        """Check accounts in the background, so that a deletion is found even if the user never asks again."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._check_askers_daily)
            while True:
                due = {
                    user for user in self._holders() if not self._is_within(HOUR, self._looked_up_at, user)
                }
                due, self._to_recheck = due | self._to_recheck, set()
                for user in due:
                    await self._look_up_or_defer(user)
                with self._clock.move_on_after(_RECHECK_EVERY):
                    await self._recheck_added.wait()

    async def _check_askers_daily(self) -> None:
        await self._clock.sleep(HOUR)
        while True:
            for user in self._table.askers():
                await self._clock.sleep(1)
                await self._look_up_or_defer(user)
            await self._clock.sleep(DAY)

    async def _look_up_or_defer(self, user: str) -> None:
        try:
            async with self._locks[folded(user)]:
                await self._look_up(user)
        except AccountUnreadable as error:
            self._to_recheck.add(user)
            if not self._is_failing:
                log.warning("accounts count as they were last seen", error=str(error))
            self._is_failing = True
        else:
            self._is_failing = False

    async def _look_up(self, user: str) -> None:
        assert self._directory
        started, evidence = self._clock.monotonic(), self._evidence(user)
        check = await self._check_deletion(user, evidence)
        found, known = await self._directory.find(user), self.get(user)
        chat = known.chat if known and check and check.evidence.room == known.chat else None
        if found:
            if not chat and found.is_enabled and folded(user) in map(folded, self._holders()):
                chat = await self._directory.open_chat(found.user)
            self._record(found.user, "enabled" if found.is_enabled else "disabled", chat)
        elif check and not check.deleted_at:  # its back end, such as LDAP, may only be off for a while
            self._record(known.user if known else user, "disabled", chat)
        elif (known.standing != "deleted") if known else evidence:
            self._note_deletion(user, self._clock.now())
        self._looked_up_at[folded(user)] = started

    def _evidence(self, user: str, room: str | None = None) -> list[AccountEvidence]:
        """The direct chat and messages that would show a deletion of the account, with `room`'s first."""
        account = self.get(user)
        chat = [AccountEvidence(account.chat)] if account and account.chat else []
        return chat + self._table.messages_of(user, first=room)

    async def _check_deletion(self, user: str, evidence: list[AccountEvidence]) -> DeletionCheck | None:
        """Check the first piece of evidence that Talk still has, and record any deletion that it shows."""
        for each in evidence:
            if self._directory and (check := await self._directory.check_deletion(each)):
                if check.deleted_at:
                    self._note_deletion(user, check.deleted_at)
                return check
        return None

    async def _check_for_all_rooms(self, user: str, row_id: int) -> bool:
        """Whether one check for all rooms has shown if the account was deleted before this row.

        After a start, that saves a call for each room in which the user has written meanwhile.
        """
        check = self._shared_checks.get(folded(user))
        now = self._clock.monotonic()
        if not check or check.newest_row < row_id or now - check.at >= TRUSTED_FOR:
            account, newest_row, found = self.get(user), self._newest_row, None
            chat = AccountEvidence(account.chat) if account and account.chat else None
            if evidence := chat or self._table.oldest_message_of(user):
                with suppress(AccountUnreadable):
                    found = await self._check_deletion(user, [evidence])
            if not found:
                return False
            self._shared_checks[folded(user)] = _SharedCheck(newest_row, now)
        return True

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
        """Whether the user's entry in `times` is less than `seconds` old."""
        return self._clock.monotonic() - times.get(folded(user), -math.inf) < seconds
