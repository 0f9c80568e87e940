"""The real core on a background thread, with a transcript in place of Talk."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import start_blocking_portal

from talkbridge.bells import Bell
from talkbridge.clock import Clock
from talkbridge.core import Core, Roster
from talkbridge.core.proposals import result_text
from talkbridge.store import Store
from talkbridge.store.database import Database
from talkbridge.store.posts import Post
from talkbridge.store.tasks import File, Task, TaskTable
from talkbridge.talk.styles import conventions
from talkbridge.testing.exchange import Exchange, Proposed

T = TypeVar("T")

ROOM = "dialogue"  # both its name and its token


class _WatchedTasks(TaskTable):
    """The store keeps only a task's latest step, and a test wants them all."""

    def __init__(self, database: Database, on_step: Callable[[str], None]) -> None:
        super().__init__(database)
        self._on_step = on_step

    def update(self, task: Task, **columns: object) -> Task:
        if "step" in columns:
            self._on_step(str(columns["step"]))
        return super().update(task, **columns)


class Host:
    """After `kill`, another `start` finds what kill -9 would have left."""

    _core: Core

    def __init__(self, clock: Clock) -> None:
        self.files: dict[str, bytes] = {}
        self.transcript: list[str] = []
        self._clock = clock
        self._exchange = Exchange()
        self._stack = ExitStack()

    def start(self, roster: Roster) -> None:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._running, _ = self._portal.start_task(self._run, roster)
            stack.callback(self._running.cancel)
            self._stack = stack.pop_all()

    def kill(self) -> None:
        self._stack.close()

    def call(self, function: Callable[[Core], T]) -> T:
        """Run a function on the core's own thread. Raises what stopped the core, if anything did."""
        if self._running.done():
            self._running.result()
        return self._portal.call(function, self._core)

    def settle(self, timeout: float | None) -> Exchange | None:
        """What was said since the last time, once no work is left. None if that takes too long."""
        return self._portal.call(self._settle, timeout)

    async def _run(self, roster: Roster, *, task_status: TaskStatus[None]) -> None:
        with Store(roster.config.state_dir, self._clock) as store:
            self._changed = Bell()
            store.tasks = _WatchedTasks(store.database, self._note_step)
            self._core = core = Core(store, roster, self._clock)
            core.tasks.requests.download = self._download
            core.tasks.listeners.append(self._note_ending)
            core.proposals.listeners.append(lambda _: self._changed.notify())
            task_status.started()
            await core.run()

    async def _settle(self, timeout: float | None) -> Exchange | None:
        with anyio.move_on_after(timeout):
            await self._changed.until(lambda: is_idle(self._core.store))
        self._take_posts()
        if not is_idle(self._core.store):
            return None
        exchange, self._exchange = self._exchange, Exchange()
        exchange.transcript = list(self.transcript)
        return exchange

    async def _download(self, file: File) -> bytes:
        return self.files[file.path]

    def _note_step(self, text: str) -> None:
        self._exchange.steps.append(text)
        self.transcript.append(f"(step: {text})")

    def _note_ending(self, task: Task) -> None:
        self._exchange.failed |= task.state == "failed"
        self._changed.notify()

    def _take_posts(self) -> None:
        store = self._core.store
        # Not `next_in`, which holds a notice back for a moment.
        for row in store.database.rows("SELECT * FROM posts WHERE state = 'waiting' ORDER BY id"):
            post = Post(**row)
            text = self._file(post).replace("\n", "\n      ")
            self.transcript.append(f"bot [{post.kind}]: {text}")
            store.posts.end(post, "sent")

    def _file(self, post: Post) -> str:
        """Put the post's text where the exchange keeps its kind, and return it."""
        exchange, text = self._exchange, post.text
        proposal = self._core.store.proposals.get(post.proposal or 0)
        exchange.private |= post.private_to is not None
        match post.kind:
            case "reply":
                exchange.reply = text
            case "result" if proposal:
                exchange.reply = text = result_text(proposal)
            case "notice":
                exchange.notices.append(text := conventions.notice_line(text, ok=post.ok))
                if not conventions.fits_a_notice(post.text):
                    exchange.cards.append(post.text)
            case "card":
                exchange.cards.append(text)
            case "confirmation":
                exchange.confirmations.append(text)
            case "proposal" if proposal:
                text = conventions.proposal_line(proposal) or conventions.decision_card(proposal)
                exchange.proposals.append(Proposed(proposal.number, text, proposal.approval_class))
            case "outcome" if proposal:
                exchange.outcomes.append(text := conventions.outcome_line(proposal))
        return text


def is_idle(store: Store) -> bool:
    """Whether no task and no action is waiting or running."""
    tasks = store.tasks.count("waiting") or store.tasks.count("running")
    return not (tasks or store.proposals.in_state("approved", "running"))
