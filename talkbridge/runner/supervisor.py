"""Keeps one agent in a worker: it replaces one that is retired, and restarts one that dies."""

import asyncio
import os
from collections.abc import Callable
from contextvars import Context

import structlog

from talkbridge.boundary import Traits
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.common.retry import backoff
from talkbridge.config import Config, ConfigError
from talkbridge.runner.untrusted import checked_traits
from talkbridge.runner.waiting import wait_for
from talkbridge.runner.worker import Worker
from talkbridge.runner.worker_setup import WorkerSetup
from talkbridge.worker.protocol import Begin, Load, Loaded, NeedsFiles, Unloadable

log = structlog.get_logger()

LOAD_WITHIN = 120  # seconds, for its imports and again for its lifespan
KEEPS_DYING_AFTER = 3  # deaths in a row
SETTLED_AFTER = MINUTE


class Supervisor:
    """Keeps one agent's `worker` running. It calls `changed` when that becomes ready or ends."""

    def __init__(
        self,
        agent: str,
        config: Config,
        setup: WorkerSetup,
        start: Callable[[Load], Worker],
        clock: Clock,
        changed: Callable[[], None],
    ) -> None:
        self.traits = Traits()
        self.files: list[str] = []
        self.restarts = 0
        self._agent = agent
        self._config = config
        self._setup = setup
        self._start_with = start
        self._clock = clock
        self._changed = changed
        self._failures = 0
        self._cannot_start: str | None = None
        self._keeps_dying: str | None = None
        self._ready_at = 0.0
        self._restarting: asyncio.Task[None] | None = None
        self._renewing: asyncio.Task[None] | None = None
        self._successor: Worker | None = None
        self.worker = self._start()

    @property
    def fault(self) -> str | None:
        """Why the agent cannot be relied on just now."""
        recovered = self.worker.takes_jobs and self._has_settled()
        return None if recovered else self._cannot_start or self._keeps_dying

    @property
    def is_renewing(self) -> bool:
        """Whether a fresh worker is loading, to replace one whose confinement is out of date."""
        return self._renewing is not None

    async def load(self) -> None:
        """Wait for the worker to load the agent. Raises `ConfigError`."""
        while self._grants_files(self.worker, loaded := await self._loaded(self.worker)):
            self.worker = self._start()
        if isinstance(loaded, NeedsFiles):
            raise self._config.error(("agents", self._agent, "options"), "its files could not be opened")
        self.files = loaded.files
        if isinstance(loaded, Loaded):
            if not loaded.traits.approval_classes or self._config.agents[self._agent].approvers is not None:
                self.traits = checked_traits(loaded.traits)
                return
            problem = (
                "is missing, and this agent has actions: list who may approve them, or write [] for nobody"
            )
            loaded = Unloadable([(("approvers",), problem)], [])
        errors = (self._config.error(("agents", self._agent, *key), text) for key, text in loaded.problems)
        raise ConfigError("\n".join(map(str, errors)))

    def renew_if_outdated(self) -> None:
        """Replace a worker whose confinement is older than a file such as /etc/resolv.conf."""
        worker, age = self.worker, self._clock.monotonic() - self._ready_at
        # A busy worker lives on beside its successor, so a file that keeps changing must not multiply them.
        if self._renewing or not worker.takes_jobs or not (worker.is_idle or age >= SETTLED_AFTER):
            return
        # Code that is already imported waits for a reload, as it does without confinement.
        if (missed := worker.missed_files()) and (new := {*missed} - {*map(os.path.realpath, self.files)}):
            self._renewing = asyncio.create_task(self._renew(min(new)), context=Context())

    async def _renew(self, file: str) -> None:
        """Replace the worker, but only if the new one loads, since the agent's code may be half edited."""
        old, fresh = self.worker, self._start()
        try:
            while self._grants_files(fresh, loaded := await self._loaded(fresh)):
                fresh = self._start()
            if isinstance(loaded, Loaded) and old.takes_jobs:
                self._successor = fresh
                old.retire(f"{file} is newer than its confinement")
            else:
                log.warning(
                    "a worker cannot open a new file, and no fresh one loads", agent=self._agent, file=file
                )
        finally:
            if self._successor is not fresh:
                fresh.kill("it is not needed")
            self._renewing = None
            self._changed()

    async def _loaded(self, worker: Worker) -> Loaded | Unloadable | NeedsFiles:
        if not await wait_for(LOAD_WITHIN, worker.has_loaded, self._clock):
            worker.kill(f"it took more than {LOAD_WITHIN} seconds")
        return worker.loaded or Unloadable([(("handler",), f"importing it failed: {worker.reason}")], [])

    def _grants_files(self, worker: Worker, loaded: Loaded | Unloadable | NeedsFiles) -> bool:
        """End a worker that lacks files of its options, and return whether the next one will have them."""
        if not isinstance(loaded, NeedsFiles):
            return False
        worker.kill("it needs files that were taken for secrets")
        return self._setup.take_as_plain(loaded.names)

    def _start(self) -> Worker:
        return self._start_with(self._setup.load_message())

    def begin(self) -> None:
        """Enter the loaded agent's lifespan, and from now on replace each worker that ends."""
        self._restarting = asyncio.create_task(self._keep_running(), context=Context())

    def end(self, reason: str) -> None:
        """Start no more workers. The present one finishes the jobs that it has."""
        for task in filter(None, (self._restarting, self._renewing)):
            task.cancel()
        for worker in filter(None, (self.worker, self._successor)):
            worker.retire(reason)

    async def _keep_running(self) -> None:
        while True:
            await self._serve()
            self._note_the_end()
            self._changed()
            # One death is answered at once. The back-off is for an agent that dies again and again.
            waits = self._failures - 1 if self.worker.was_ready else self._failures
            if waits > 0:
                await self._clock.sleep(backoff(waits))
            self.restarts += not self._successor
            self.worker, self._successor = self._successor or self._start(), None
            try:
                await self.load()
            except ConfigError as error:
                self.worker.retire(str(error), at_fault=True)

    async def _serve(self) -> None:
        """Have the worker enter the lifespan, and wait until it is retired."""
        worker = self.worker
        if not worker.retired.is_set():
            worker.send(Begin())
        if not await wait_for(LOAD_WITHIN, worker.has_begun, self._clock):
            worker.kill(f"its lifespan did not start within {LOAD_WITHIN} seconds")
        self._ready_at = self._clock.monotonic()
        if worker.takes_jobs:
            self._cannot_start = None
        self._changed()
        await worker.retired.wait()

    def _note_the_end(self) -> None:
        """Log why the worker was retired, and count it as a failure if it was one."""
        worker = self.worker
        if self._has_settled() or not worker.at_fault:
            self._failures, self._keeps_dying = 0, None
        if not worker.at_fault:
            log.warning("worker retired", agent=self._agent, reason=worker.reason)
            return
        log.error("worker failed", agent=self._agent, reason=worker.reason)
        self._failures += 1
        if not worker.was_ready:
            self._cannot_start = f"cannot start: {worker.reason}"
        elif self._failures >= KEEPS_DYING_AFTER:
            self._keeps_dying = f"keeps dying: {worker.reason}"

    def _has_settled(self) -> bool:
        """Whether the worker has finished a job, or has been ready for `SETTLED_AFTER` seconds."""
        lasted = self._clock.monotonic() - self._ready_at >= SETTLED_AFTER
        return self.worker.was_ready and (self.worker.has_served or lasted)
