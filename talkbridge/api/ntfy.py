"""Posts to an ntfy topic, which prompts Snag to refresh. Anyone may read a topic, so the texts are fixed."""

import httpx
import structlog

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import backoff
from talkbridge.common.tls import trust_store
from talkbridge.config import ApiConfig
from talkbridge.core import Outlet
from talkbridge.core.descriptions import RESULT_WINDOW
from talkbridge.language import Message, english
from talkbridge.store.accounts import DELETED
from talkbridge.store.proposals import ApprovalRule, StoredProposal
from talkbridge.store.tasks import Task

log = structlog.get_logger()

GAP = 5  # seconds between posts, so that a burst is one or two
SLOW_AFTER = 10  # a task that takes longer has probably been left to run
MOST_TRIES = 4  # it is only a hint: Snag polls anyway

_PROPOSED = Message("ntfy.proposed")
_ENDED = Message("ntfy.ended")

_Reader = str | ApprovalRule | None
"""Whom a text is for: a user, a proposal's approvers, or with None any phone's owner."""


class Ntfy(Outlet):
    """Collects the events that a phone should look at, and posts each batch as one notification."""

    def __init__(self, access: Access, clock: Clock) -> None:
        self._access = access
        self._clock = clock
        self._news: set[tuple[Message, _Reader]] = set()
        self._added = Notifier()

    async def run(self) -> None:
        while True:
            await self._added.until(lambda: self._news)
            news, self._news = self._news, set()
            if not (texts := {english(text) for text, reader in news if await self._is_wanted(reader)}):
                continue
            text = " ".join(sorted(texts))
            for tries in range(1, MOST_TRIES + 1):
                api = self._access.config.api
                if not api or not (problem := await self._post(api, text)):
                    break
                log.warning("cannot post to ntfy", error=problem, tries=tries)
                await self._clock.sleep(backoff(tries))
            await self._clock.sleep(GAP)

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        if is_new:
            self._add(_PROPOSED, proposal.rule if self._access.is_narrowed(proposal.rule) else None)

    def proposal_moved(self, proposal: StoredProposal) -> None:
        took = (proposal.ended_at or 0) - (proposal.decided_at or 0)
        if proposal.decided_via == "api" and took > RESULT_WINDOW:
            self._add(_ENDED, proposal.decided_by)

    def task_ended(self, task: Task) -> None:
        slow = task.resumes or (task.ended_at or 0) - task.created_at > SLOW_AFTER
        if task.origin.is_fetched and slow:
            self._add(_ENDED, task.user)

    async def _is_wanted(self, reader: _Reader) -> bool:
        """False if all whom it may be for have lost their accounts, or may not approve the proposal."""
        users = {reader} if isinstance(reader, str) else self._access.holders()
        for each in users:
            is_there = not each.startswith(DELETED) and await self._access.identify(each)
            if is_there and (not isinstance(reader, ApprovalRule) or await self._may_approve(each, reader)):
                return True
        return not users

    async def _may_approve(self, user: str, rule: ApprovalRule) -> bool:
        try:
            await self._access.load_approver(user, rule, fresh=False)
        except GroupsUnreadable:
            return True  # a needless hint costs less than a missing one
        return self._access.may_approve(user, rule)

    def _add(self, text: Message, reader: _Reader) -> None:
        if (api := self._access.config.api) and api.ntfy_url:
            self._news.add((text, reader))
            self._added.notify()

    async def _post(self, api: ApiConfig, text: str) -> str | None:
        """Post it, and return any fault. That never quotes the URL, since a topic's name is its password."""
        if not api.ntfy_url:
            return None
        headers = {"Title": "talkbridge"}
        if api.ntfy_token:
            headers["Authorization"] = f"Bearer {api.ntfy_token.get_secret_value()}"
        try:
            with self._clock.move_on_after(10):
                async with httpx.AsyncClient(verify=trust_store(), trust_env=False) as client:
                    response = await client.post(api.ntfy_url, content=text, headers=headers)
                return None if response.is_success else f"status {response.status_code}"
        except Exception as error:  # a failed hint must not end the daemon
            return type(error).__name__
        return "no answer"
