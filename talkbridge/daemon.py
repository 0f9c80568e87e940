"""The running bridge: the core and its channels in one task group, with reload and orderly shutdown."""

import signal
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import anyio
import structlog
from anyio.abc import TaskStatus

from talkbridge import systemd
from talkbridge.clock import Clock
from talkbridge.config import Config, ConfigError, load_agents, load_config
from talkbridge.core import Core, Roster
from talkbridge.health import SAVED_EVERY, Health
from talkbridge.logs import configure_logs
from talkbridge.schedules import run_schedules
from talkbridge.store import Store, StoreError
from talkbridge.store.folder import exclusive
from talkbridge.talk.channel import TalkChannel

if TYPE_CHECKING:
    from talkbridge.api.channel import ApiChannel

log = structlog.get_logger()

DRAIN = 25  # seconds for tasks, actions and posts to finish after SIGTERM

_FIXED_AT_START = {"nextcloud": ("url", "user", "ca_file", "max_long_polls"), "api": ("listen",)}


class Bridge:
    """`agents` stand in for the handlers that the config names, and `clock` for real time."""

    core: Core
    talk: TalkChannel | None = None
    api: "ApiChannel | None" = None

    def __init__(
        self, config: Config, *, agents: Mapping[str, object] | None = None, clock: Clock | None = None
    ) -> None:
        self._given = agents
        self._roster = Roster(config, load_agents(config, agents))
        self._clock = clock or Clock()
        self._stopped = anyio.Event()

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Run until `stop`, or raise `ConfigError` or `StoreError`. Started means each room was tried."""
        config = self._roster.config
        with exclusive(config.state_dir), Store(config.state_dir, self._clock) as store, ExitStack() as ports:
            store.database.check()
            self.core = Core(store, self._roster, self._clock)
            self.talk = TalkChannel(self.core, config.nextcloud) if config.nextcloud else None
            if config.api:
                from talkbridge.api.channel import ApiChannel  # a bridge without it is megabytes smaller

                self.api = ports.enter_context(closing(ApiChannel(self.core, self.talk, self.health)))
            try:
                await self._serve(task_status)
            except BaseExceptionGroup as group:
                raise _explained(group) from None

    def stop(self) -> None:
        self._stopped.set()

    def reload(self) -> bool:
        """Read the config again. A bad file changes nothing."""
        old = self._roster.config
        try:
            config = load_config(old.path)
            _keep_fixed_settings(old, config)
            agents = load_agents(config, self._given)
        except Exception as error:  # whatever it is, the running bridge is worth more
            problem = str(error) if isinstance(error, ConfigError) else type(error).__name__
            log.error("config not reloaded, so the old one stays in force", error=problem)
            return False
        self._roster.config, self._roster.agents = config, agents
        if self.talk and config.nextcloud:
            self.talk.reload(config.nextcloud)
        log.info("config reloaded", rooms=len(config.rooms))
        return True

    def health(self) -> Health:
        return self.talk.health() if self.talk else Health(at=self._clock.now())

    async def _serve(self, task_status: TaskStatus[None]) -> None:
        async with anyio.create_task_group() as background:
            background.start_soon(self._report_health)
            if self.talk:
                background.start_soon(self.talk.speak)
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
                    await self.talk.flush()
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
        if self.talk:
            with self._clock.move_on_after(60):  # systemd allows a start 90 s
                await self.talk.started()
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
            gist = (health.summary, [room.error for room in health.rooms.values()])
            if gist != saved or abs(health.at - saved_at) >= SAVED_EVERY - 1:
                health.save(self.core.store)
                saved_at, saved = health.at, gist
            systemd.notify("WATCHDOG=1", f"STATUS={health.summary}")
            await self._clock.sleep(1)


def run_daemon(config: Config) -> None:
    """Run as a process: SIGTERM and SIGINT stop it, and SIGHUP reloads it."""
    configure_logs(config.log_level)
    anyio.run(_run_with_signals, config)


async def _run_with_signals(config: Config) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        bridge = Bridge(config)

        async def obey() -> None:
            async for received in signals:
                bridge.reload() if received == signal.SIGHUP else bridge.stop()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(obey)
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


def _explained(group: BaseExceptionGroup[Any]) -> BaseException:
    """The error that has a message for the admin, if the group holds one."""
    found: Any = group.subgroup((ConfigError, StoreError))
    while isinstance(found, BaseExceptionGroup):
        found = found.exceptions[0]
    return found or group
