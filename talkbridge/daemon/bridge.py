"""Runs the core and its channels in one task group, from the start to an orderly stop."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

import anyio
import structlog
from anyio.abc import TaskStatus

from talkbridge.common import systemd
from talkbridge.common.clock import Clock
from talkbridge.config import Config, ConfigError
from talkbridge.core import Core
from talkbridge.daemon.parts import Parts, build, health_of
from talkbridge.daemon.reloading import Reloader
from talkbridge.index.indexer import Indexer
from talkbridge.personal.exposure import give_up_exposed_tokens
from talkbridge.runner import Workers
from talkbridge.runner.worker_setup import clear_temporary_files
from talkbridge.schedules import Scheduler
from talkbridge.store import Store, StoreError
from talkbridge.store.folder import exclusive
from talkbridge.store.health import SAVED_EVERY, Health
from talkbridge.talk.channel import TalkChannel

if TYPE_CHECKING:
    from talkbridge.api.channel import ApiChannel

log = structlog.get_logger()

DRAIN = 25  # seconds for tasks, actions and posts to finish after SIGTERM


class Bridge:
    """The whole daemon.

    For tests, `agents` replace the handlers that the config names, and `clock` real time.
    """

    core: Core
    workers: Workers
    talk: TalkChannel | None = None
    api: "ApiChannel | None" = None
    indexer: Indexer | None = None
    _reloader: Reloader

    def __init__(
        self, config: Config, *, agents: Mapping[str, object] | None = None, clock: Clock | None = None
    ) -> None:
        self._first_config = config
        self._store_dir = config.state_dir
        self._agents = agents
        self._clock = clock or Clock()
        self._built = anyio.Event()
        self._loading: anyio.CancelScope | None = None
        self._stopped = anyio.Event()

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Run until `stop`. It reports that it has started once each room was read, or could not be.

        Raises `ConfigError` or `StoreError`.
        """
        config, clock = self._first_config, self._clock
        async with AsyncExitStack() as stack:
            stack.enter_context(exclusive(self._store_dir))
            store = stack.enter_context(Store(self._store_dir, clock))
            store.database.check()
            Health.note_start(store)
            if self._store_dir == config.state_dir:  # otherwise a running bridge may be using them
                clear_temporary_files(config)
            self.workers = Workers(config, clock, store.memories, self._agents)
            await give_up_exposed_tokens(config, store, self.workers.exposed(), clock)
            with anyio.CancelScope() as self._loading:
                if not self._stopped.is_set():
                    await stack.enter_async_context(self.workers)
            if self._stopped.is_set():
                log.info("stopped")
                return
            self.core, self.talk, self.api, self._connecting, self.indexer, self._firing = self._build(store)
            stack.callback(self.core.document_reader.close)
            if self.api:
                stack.callback(self.api.close)
            self._reloader = Reloader(store, self.core.access, self.workers, self.talk, clock)
            self._built.set()
            try:
                await self._serve(task_status)
            except BaseExceptionGroup as group:
                raise admin_error(group) from None

    def stop(self) -> None:
        """Begin an orderly stop. Agents that are still loading are cancelled, since they have no work."""
        self._stopped.set()
        if self._loading:
            self._loading.cancel()

    async def reload(self) -> bool:
        """Reload the config and the agents' code, and return whether that worked."""
        await self._built.wait()
        return await self._reloader.reload()

    async def reload_on_save(self) -> None:
        """Keep reloading whenever the config or an agent's code is saved."""
        await self._built.wait()
        await self._reloader.follow_files()

    def health(self) -> Health:
        health = health_of(self.talk, self.workers, self._clock)
        health.refused_reload = self._reloader.refusal
        for agent, faults in (self.indexer.faults() if self.indexer else {}).items():
            health.agents[agent] = [*health.agents.get(agent, ()), *faults]
        return health

    def _build(self, store: Store) -> Parts:
        return build(self._first_config, store, self.workers, self._clock)

    async def _serve(self, task_status: TaskStatus[None]) -> None:
        """Take requests until `stop`, then give running work and queued posts `DRAIN` seconds to finish."""
        async with anyio.create_task_group() as background:
            background.start_soon(self._report_health)
            if self.talk:
                background.start_soon(self.talk.posts.run)
            if self.api:
                background.start_soon(self.api.serve)
            with anyio.CancelScope() as draining:
                async with anyio.create_task_group() as work:
                    work.start_soon(self.core.run)
                    await self._take_requests(task_status)
                    log.info("stopping")
                    systemd.notify("STOPPING=1")
                    self.core.stop()
                    if self.api:
                        self.api.stop()
                    background.start_soon(self._end_drain, draining)
                if self.api:
                    await self.api.flush()
                if self.talk:
                    await self.talk.posts.outbox.flush()
            background.cancel_scope.cancel()
        log.info("stopped")

    async def _take_requests(self, task_status: TaskStatus[None]) -> None:
        async with anyio.create_task_group() as channels:
            channels.start_soon(self._run_schedules)
            if self.talk:
                channels.start_soon(self.talk.listen)
                channels.start_soon(self.core.access.accounts.run)
            if self._connecting:
                channels.start_soon(self._connecting.run)
            if self.indexer:
                channels.start_soon(self.indexer.run)
            if self._firing:
                channels.start_soon(self._firing.run)
            channels.start_soon(self._announce, task_status)
            await self._stopped.wait()
            channels.cancel_scope.cancel()

    async def _run_schedules(self) -> None:
        core = self.core
        await core.started()  # by then the rooms have shown which runs a restored store has forgotten
        await Scheduler(core.store, core.access, self._clock, core.tasks).run(
            ran_until=core.recovery.behind_until
        )

    async def _announce(self, task_status: TaskStatus[None]) -> None:
        """Tell the log, systemd and the caller of `run` when the bridge is ready."""
        await self.core.started()
        health = self.health()
        health.save(self.core.store)
        for agent, reason in health.unconfined.items():
            if self.core.access.config.agents[agent].confine:
                log.warning("this machine cannot confine an agent", agent=agent, reason=reason)
        log.info("ready", status=health.summary, **({"api": self.api.url} if self.api else {}))
        systemd.notify("READY=1", f"STATUS={health.summary}")
        task_status.started()

    async def _end_drain(self, draining: anyio.CancelScope) -> None:
        await self._clock.sleep(DRAIN)
        log.warning("stopping with work unfinished", seconds=DRAIN)
        draining.cancel()

    async def _report_health(self) -> None:
        """Each second, feed systemd's watchdog, and save the health report if it has changed or is due.

        This runs on the event loop, so that systemd restarts the bridge if anything blocks the loop.
        """
        saved_at, saved = 0.0, None
        while True:
            health = self.health()
            essentials = (
                health.summary,
                health.refused_reload,
                health.agents,
                health.restarts,
                health.unconfined,
                [room.error for room in health.rooms.values()],
            )
            if essentials != saved or abs(health.at - saved_at) >= SAVED_EVERY - 1:
                health.save(self.core.store)
                saved_at, saved = health.at, essentials
            systemd.notify("WATCHDOG=1", f"STATUS={health.summary}")
            await self._clock.sleep(1)


def admin_error(group: BaseExceptionGroup[Any]) -> BaseException:
    """The group's first `ConfigError` or `StoreError`, whose message is for the admin, or else the group."""
    found: Any = group.subgroup((ConfigError, StoreError))
    while isinstance(found, BaseExceptionGroup):
        found = found.exceptions[0]
    return found or group
