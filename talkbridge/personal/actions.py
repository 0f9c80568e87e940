"""The writes to the asker's own Nextcloud, as actions that the daemon words and runs."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from talkbridge.core.bridge_actions import BridgeActions, Prepared, read_fields
from talkbridge.core.queries import Queries
from talkbridge.language import Message, Text
from talkbridge.personal import write_steps
from talkbridge.personal.account import AccountOpener, AskerAccount
from talkbridge.personal.write import Write
from talkbridge.sdk.nextcloud_actions import PERSONAL_ACTIONS, PERSONAL_PREFIX, CheckWrite, PersonalAction
from talkbridge.sdk.outputs import Failed
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task

T = TypeVar("T")


def register_writes(actions: BridgeActions, queries: Queries, opener: AccountOpener) -> None:
    by_name = {name: WriteAction(kind, opener) for name, kind in PERSONAL_ACTIONS.items()}
    for name, action in by_name.items():
        actions.register(PERSONAL_PREFIX + name, action)

    async def check(task: Task, query: CheckWrite) -> None:
        if query.action not in by_name:
            raise Failed(Message("job.query_unanswered"))
        await by_name[query.action].prepare(task, query.fields)

    queries.register(CheckWrite, check)


class WriteAction:
    """The `BridgeAction` of one kind of write. Its words and its request come from the same `Write`."""

    def __init__(self, kind: type[PersonalAction], opener: AccountOpener) -> None:
        self._kind = kind
        self._opener = opener

    async def prepare(self, task: Task, fields: str) -> Prepared:
        action = read_fields(self._kind, fields)
        async with self._opener.open(task, self._kind.scope) as account:
            write = await write_steps.prepare(action, account)
        return Prepared(
            data=write.model_dump_json(),
            summary=write.summary,
            outline=write.outline,
            target=write.target,
            verification=write.verification,
        )

    async def check(self, proposal: StoredProposal) -> None:
        await self._call(write_steps.check, proposal)

    async def run(self, proposal: StoredProposal) -> Text:
        return await self._call(write_steps.run, proposal)

    async def verify(self, proposal: StoredProposal) -> bool:
        return await self._call(write_steps.verify, proposal)

    async def _call(self, step: Callable[[Write, AskerAccount], Awaitable[T]], proposal: StoredProposal) -> T:
        async with self._opener.open(proposal, self._kind.scope) as account:
            return await step(Write.model_validate_json(proposal.prepared), account)
