"""The actions that the daemon itself words and runs, such as a write to the asker's calendar."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import anyio
import structlog
from pydantic import ValidationError

from talkbridge.boundary import ActionJob, Attempt, Host, Proposed, Runner, TaskJob, Terms, Traits
from talkbridge.common.clock import DAY
from talkbridge.language import Message, Text
from talkbridge.sdk.action import Action
from talkbridge.sdk.outputs import Failed, Unknown
from talkbridge.store import StoreError
from talkbridge.store.proposals import ProposalTable, StoredProposal
from talkbridge.store.tasks import Task

log = structlog.get_logger()

A = TypeVar("A", bound=Action)


@dataclass(frozen=True, slots=True, kw_only=True)
class Prepared:
    """What a bridge action will do, and the words for exactly that."""

    data: str
    """All that its methods need. They find it in `StoredProposal.prepared`."""
    summary: Text
    """One line, which names the target too."""
    outline: Text
    target: str
    verification: Text


def read_fields(kind: type[A], fields: str) -> A:
    """The action that a worker sent. Raises `Failed`."""
    try:
        return kind.model_validate_json(fields)
    except ValidationError:
        raise Failed(Message("terms.not_storable", action=kind.__name__)) from None


class BridgeAction(Protocol):
    """One kind of action. Each method raises `Failed` with a reason, and `run` may raise `Unknown`."""

    async def prepare(self, task: Task, fields: str) -> Prepared:
        """Work out what to do for these fields, which are JSON from a worker and may hold anything."""

    async def check(self, proposal: StoredProposal) -> None: ...

    async def run(self, proposal: StoredProposal) -> Text: ...

    async def verify(self, proposal: StoredProposal) -> bool: ...


class BridgeActions:
    """A `Runner` that runs the registered actions in the daemon, and leaves all else to the workers."""

    def __init__(self, workers: Runner, proposals: ProposalTable) -> None:
        self._workers = workers
        self._proposals = proposals
        self._actions: dict[str, BridgeAction] = {}

    def register(self, name: str, action: BridgeAction) -> None:
        """Add an action. Its name has a dot, as in `nextcloud.SaveFile`, so no agent's class can have it."""
        self._actions[name] = action

    async def settle(self, task: Task, proposed: Proposed) -> Proposed:
        """The proposal to store. Of a bridge action's terms, only the fields are taken from the worker."""
        name, fields = proposed.terms.action, proposed.terms.fields
        if not (action := self._actions.get(name)):
            if "." in name or proposed.terms.prepared:
                raise Failed(Message("job.query_unanswered"))
            return proposed
        prepared = await action.prepare(task, fields)
        terms = Terms(
            action=name,
            fields=fields,
            summary=prepared.summary,
            target=prepared.target,
            verification=prepared.verification,
            approval_class="routine",
            confirm_phrase="confirm",
            asker_decides=True,
            prepared=prepared.data,
        )
        return replace(proposed, terms=terms, outline=prepared.outline, expires_in=DAY, alert=None)

    @property
    def traits(self) -> Mapping[str, Traits]:
        return self._workers.traits

    async def handle(
        self, agent: str, job: TaskJob, host: Host, *, timeout: float, stop: anyio.Event
    ) -> Attempt:
        return await self._workers.handle(agent, job, host, timeout=timeout, stop=stop)

    async def act(self, agent: str, job: ActionJob, *, stop: anyio.Event, overdue: anyio.Event) -> Attempt:
        """Call one of an action's methods. A bridge action is never stopped: its requests have deadlines."""
        if not job.terms.prepared:
            return await self._workers.act(agent, job, stop=stop, overdue=overdue)
        action, proposal = self._actions.get(job.terms.action), self._proposals.get(job.number)
        if not action or not proposal:
            return Attempt(ending="failed", text=Message("job.query_unanswered"))
        try:
            if job.method == "run":
                return Attempt(ending="returned", text=await action.run(proposal))
            if job.method == "verify":
                return Attempt(ending="returned", verdict=await action.verify(proposal))
            await action.check(proposal)
            return Attempt(ending="returned", verdict=True)
        except Unknown as unknown:
            return Attempt(ending="cut short", text=unknown.text)
        except Failed as failed:
            return Attempt(ending="failed", text=failed.text)
        except StoreError:
            raise
        except Exception as error:  # an answer that nobody foresaw must not end the daemon
            log.error("cannot run a bridge action", action=proposal.action, error=type(error).__name__)
            return Attempt(ending="cut short", text=Message("task.unhandled_output"))
