"""The core's periodic work: expiring, escalating, erasing and pruning."""

import anyio

from talkbridge.access import Access
from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.core.escalation import Escalation
from talkbridge.core.proposals import Proposals
from talkbridge.core.routing import Routing
from talkbridge.core.tasks import Tasks
from talkbridge.store import Store
from talkbridge.store.forgetting import finish_forgetting
from talkbridge.store.retention import prune

CHECK_APPROVERS_EVERY = 10 * MINUTE


class Housekeeping:
    """Ends, erases and deletes what the passing of time or a change of the config has made due."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        tasks: Tasks,
        proposals: Proposals,
        routing: Routing,
        escalation: Escalation,
    ) -> None:
        self._store = store
        self._access = access
        self._clock = clock
        self._tasks = tasks
        self._proposals = proposals
        self._routing = routing
        self._escalation = escalation

    async def run(self) -> None:
        """Run until cancelled."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._expire)
            group.start_soon(self._check_approvers)
            group.start_soon(self._escalate)
            group.start_soon(self._prune)

    async def _expire(self) -> None:
        while True:
            self._store.age_clock.tick()
            if self._store.age_clock.is_steady:  # a clock that is wrong for a moment must end nothing
                self._proposals.expire()
                self._store.erasure.erase_expired()
            finish_forgetting(self._store, self._tasks.call_off_erased)
            self._store.erasure.empty_log()
            self._routing.withdraw_unserved()
            await self._clock.sleep(1)

    async def _check_approvers(self) -> None:
        """Withdraw the proposals that have lost their approvers, under each new config and periodically."""
        config, due_at = None, 0.0
        while True:
            is_new = config is not self._access.config
            if is_new or self._clock.monotonic() >= due_at:
                config, due_at = self._access.config, self._clock.monotonic() + CHECK_APPROVERS_EVERY
                await self._routing.withdraw_unapprovable(at_once=is_new)
            await self._clock.sleep(1)

    async def _escalate(self) -> None:
        while True:
            if self._store.age_clock.is_steady:
                await self._escalation.escalate_due()
            await self._clock.sleep(1)

    async def _prune(self) -> None:
        """Delete old rows each hour, in batches that leave the event loop free in between."""
        while True:
            has_more = prune(self._store.database, self._store.age_clock)
            await self._clock.sleep(0.1 if has_more else HOUR)
