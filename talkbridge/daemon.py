"""The running bridge: the core and its channels in one task group, with reload and orderly shutdown."""

import signal
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
import structlog
from anyio.abc import TaskStatus

from talkbridge import systemd
from talkbridge.access import Access
from talkbridge.clock import Clock
from talkbridge.config import Config, ConfigError, load_config
from talkbridge.core import Core, RoomService
from talkbridge.health import SAVED_EVERY, Health
from talkbridge.logs import configure_logs
from talkbridge.runner import Workers
from talkbridge.schedules import run_schedules
from talkbridge.store import Store, StoreError
from talkbridge.store.folder import exclusive
from talkbridge.talk.channel import TalkChannel, TalkPosts
from talkbridge.talk.server.groups import read_groups
from talkbridge.talk.server.session import Session
from talkbridge.transcription import transcribe

if TYPE_CHECKING:
    from talkbridge.api.channel import ApiChannel

log = structlog.get_logger()

DRAIN = 25  # seconds for tasks, actions and posts to finish after SIGTERM

_FIXED_AT_START = {"nextcloud": ("url", "user", "ca_file", "max_long_polls"), "api": ("listen",)}


class Bridge:
    """`agents` stand in for the handlers that the config names, and `clock` for real time."""

    core: Core
    workers: Workers
    talk: TalkChannel | None = None
    api: "ApiChannel | None" = None

    def __init__(
        self, config: Config, *, agents: Mapping[str, object] | None = None, clock: Clock | None = None
    ) -> None:
        self._first_config = config
        self._given = agents
        self._clock = clock or Clock()
        self._built = anyio.Event()
        self._reloading = anyio.Lock()
        self._stopped = anyio.Event()

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Run until `stop`, or raise `ConfigError` or `StoreError`. Started means each room was tried."""
        config = self._first_config
        with exclusive(config.state_dir), Store(config.state_dir, self._clock) as store, ExitStack() as ports:
            store.database.check()
            async with Workers(config, self._clock, store.memories, self._given) as self.workers:
                self._build(config, store)
                if self.api:
                    ports.callback(self.api.close)
                self._built.set()
                try:
                    await self._serve(task_status)
                except BaseExceptionGroup as group:
                    raise _explained(group) from None

    def stop(self) -> None:
        self._stopped.set()

    async def reload(self) -> bool:
        """Read the config and the agents' code again. A fault in either changes nothing."""
        await self._built.wait()
        async with self._reloading:
            try:
                config = load_config(self.core.config.path)
                _keep_fixed_settings(self.core.config, config)
                await self.workers.reload(config)
            except Exception as error:  # whatever it is, the running bridge is worth more
                problem = str(error) if isinstance(error, ConfigError) else type(error).__name__
                log.error("config not reloaded, so the old one stays in force", error=problem)
                return False
            self.core.access.use(config)
            if self.talk and config.nextcloud:
                self.talk.reload(config.nextcloud)
        log.info("config reloaded", rooms=len(config.rooms))
        return True

    async def reload_on_save(self) -> None:
        """Reload whenever the config or an agent's own code has changed on disk."""
        await self._built.wait()
        seen: dict[Path, int | None] = {}
        while True:
            now = {file: _changed_at(file) for file in (self.core.config.path, *self.workers.files)}
            if any(seen.get(file, at) != at for file, at in now.items()):
                await self.reload()
            seen = now
            await self._clock.sleep(0.5)

    def health(self) -> Health:
        health = self.talk.health() if self.talk else Health(at=self._clock.now())
        health.agents = self.workers.faults()
        return health

    def _build(self, config: Config, store: Store) -> None:
        """The outlets come first, then the core that tells them, then the channels that feed the core."""
        clock = self._clock
        session = Session(config.nextcloud, clock) if config.nextcloud else None
        access = Access(config, store, clock, partial(read_groups, session, clock) if session else None)
        posts = TalkPosts(store, access, self.workers, clock, session) if session else None
        if config.api:
            from talkbridge.api.channel import (
                ApiChannel,
                ApiOutlets,
            )  # a bridge without it is megabytes smaller

        http = ApiOutlets(store, access, clock) if config.api else None
        outlets = [outlet for side in (posts, http) if side for outlet in side.outlets]
        rooms = posts.rooms if posts else RoomService()
        self.core = Core(
            store, access, self.workers, clock, outlets=outlets, rooms=rooms, transcribe=transcribe
        )
        self.talk = TalkChannel(self.core, posts) if posts else None
        self.api = ApiChannel(self.core, http, self.talk, self.health) if http else None

    async def _serve(self, task_status: TaskStatus[None]) -> None:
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
            channels.start_soon(run_schedules, self.core)
            if self.talk:
                channels.start_soon(self.talk.listen)
            channels.start_soon(self._announce, task_status)
            await self._stopped.wait()
            channels.cancel_scope.cancel()

    async def _announce(self, task_status: TaskStatus[None]) -> None:
        await self.core.started()
        health = self.health()
        health.save(self.core.store)
        log.info("ready", status=health.summary, **({"api": self.api.url} if self.api else {}))
        systemd.notify("READY=1", f"STATUS={health.summary}")
        task_status.started()

    async def _end_drain(self, draining: anyio.CancelScope) -> None:
        await self._clock.sleep(DRAIN)
        log.warning("stopping with work unfinished", seconds=DRAIN)
        draining.cancel()

    async def _report_health(self) -> None:
        """Runs on the event loop, so that the watchdog goes hungry if anything blocks it."""
        saved_at, saved = 0.0, None
        while True:
            health = self.health()
            gist = (health.summary, health.agents, [room.error for room in health.rooms.values()])
            if gist != saved or abs(health.at - saved_at) >= SAVED_EVERY - 1:
                health.save(self.core.store)
                saved_at, saved = health.at, gist
            systemd.notify("WATCHDOG=1", f"STATUS={health.summary}")
            await self._clock.sleep(1)


def run_daemon(config: Config, *, reload_on_save: bool = False) -> None:
    """Run as a process: SIGTERM and SIGINT stop it, and SIGHUP reloads it."""
    configure_logs(config.log_level)
    anyio.run(_run_with_signals, config, reload_on_save)


async def _run_with_signals(config: Config, reload_on_save: bool) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        bridge = Bridge(config)

        async def obey() -> None:
            async for received in signals:
                group.start_soon(bridge.reload) if received == signal.SIGHUP else bridge.stop()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(obey)
                if reload_on_save:
                    group.start_soon(bridge.reload_on_save)
                await bridge.run()
                group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            raise _explained(errors) from None


def _keep_fixed_settings(old: Config, new: Config) -> None:
    """The rest of the file still applies, so that a removed approver never waits for a restart."""
    kept = ["state_dir"] if new.state_dir != old.state_dir else []
    new.state_dir = old.state_dir
    for name, keys in _FIXED_AT_START.items():
        before, after = getattr(old, name), getattr(new, name)
        if not (before and after):
            kept += [name] if before or after else []
            setattr(new, name, before)
            continue
        for key in keys:
            if getattr(before, key) != getattr(after, key):
                kept.append(f"{name}.{key}")
                setattr(after, key, getattr(before, key))
    if {"nextcloud.url", "nextcloud.user"} & set(kept):  # the new password is for another account
        new.nextcloud = old.nextcloud
    if kept:
        log.warning("some changes need a restart", keys=kept)


def _changed_at(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:  # an editor may be replacing it
        return None


def _explained(group: BaseExceptionGroup[Any]) -> BaseException:
    """The error that has a message for the admin, if the group holds one."""
    found: Any = group.subgroup((ConfigError, StoreError))
    while isinstance(found, BaseExceptionGroup):
        found = found.exceptions[0]
    return found or group
