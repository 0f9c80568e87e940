"""Has the agent handle one task, and turns whatever happens into the task's conclusion."""

import traceback
from dataclasses import replace

import anyio
import structlog

from talkbridge.access import Access
from talkbridge.boundary import Runner
from talkbridge.common.clock import DAY
from talkbridge.common.text import storable
from talkbridge.core.cleaning import cleaned
from talkbridge.core.folder_access import FolderAccess
from talkbridge.core.history import history_for
from talkbridge.core.jobs import job_for, locale_of
from talkbridge.core.outlets import Outlets
from talkbridge.core.outputs import TaskOutputs
from talkbridge.core.proposing import Proposing
from talkbridge.core.queries import Queries
from talkbridge.core.token_limit import TokenLimit
from talkbridge.core.voice import VoiceMessages
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store, StoreError
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import Conclusion, Task

log = structlog.get_logger()

OLDEST_REQUEST = DAY

STOPPED = Conclusion(state="stopped", answer=Message("task.stopped"))


def is_too_old(task: Task, cutoff: float) -> bool:
    """Whether the task is a room's message from before `cutoff`. Other tasks, and resumes, always run."""
    return task.origin is Origin.MESSAGE and not task.resumes and task.created_at < cutoff


class TaskHandler:
    """Checks that a task may still run, and calls its agent's handler or `resume` in the worker."""

    def __init__(
        self,
        store: Store,
        access: Access,
        runner: Runner,
        outlets: Outlets,
        queries: Queries,
        proposing: Proposing,
        voice: VoiceMessages,
        folders: FolderAccess,
    ) -> None:
        self._store = store
        self._access = access
        self._runner = runner
        self._outlets = outlets
        self._queries = queries
        self._proposing = proposing
        self._voice = voice
        self._folders = folders

    async def conclusion_of(self, task: Task, stop: anyio.Event) -> Conclusion:
        """Handle the task until it ends or `stop` is set. Only a `StoreError` is raised."""
        try:
            return await self._handle(task, stop)
        except Failed as failed:
            return Conclusion(state="failed", answer=failed.text)
        except StoreError:
            raise
        except Exception as error:  # an output that nobody foresaw must not end the other tasks
            log.error("cannot handle a task", error=type(error).__name__)
            answer = Message("task.unhandled_output")
            return Conclusion(state="failed", answer=answer, error=storable(traceback.format_exc()))

    async def _handle(self, task: Task, stop: anyio.Event) -> Conclusion:
        self._check_may_run(task)
        agent = self._access.config.agents[task.agent]
        locale = await locale_of(task, self._access)
        task = await self._voice.transcribed(task, agent)
        if task.erased:
            raise Failed(Message("task.source_erased"))
        if stop.is_set():
            return STOPPED
        is_alone = task.origin is Origin.API or (
            task.chat is not None and task.room in self._access.rooms.direct
        )
        if agent.documents or task.audience.folders:
            task = await self._folders.before_handling(task, is_alone=is_alone)
        history = history_for(task, self._store, is_alone=is_alone)
        task = history.task
        job = job_for(task, history, locale, self._store, self._access)
        limit = None
        if agent.daily_tokens:
            limit = TokenLimit(self._store.usage, task, agent.daily_tokens, locale.zone)
            # A resume may begin, or the asker would never hear the result of what was approved.
            job = replace(job, out_of_tokens=None if task.resumes else limit.refusal())
        outputs = TaskOutputs(
            task, self._store, self._outlets, self._queries, self._proposing, limit, self._access.config
        )
        attempt = await self._runner.handle(task.agent, job, outputs, timeout=agent.timeout, stop=stop)
        if attempt.ending == "stopped" or stop.is_set():
            return STOPPED
        if attempt.ending != "returned":
            reason, error = cleaned(attempt.text, storable), storable(attempt.detail) or None
            return Conclusion(state="failed", answer=reason, error=error)
        return outputs.conclusion

    def _check_may_run(self, task: Task) -> None:
        if task.agent not in self._access.config.agents:
            raise Failed(Message("job.agent_gone"))
        if task.user and not self._access.may_ask(task.user, task.agent, task.room):
            raise Failed(Message("task.may_not_ask", user=task.user))
        if is_too_old(task, self._store.age_clock.cutoff(OLDEST_REQUEST)):
            raise Failed(Message("task.too_old"))
