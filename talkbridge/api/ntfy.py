"""Posts to an ntfy topic, which prompts Snag to refresh. Anyone may read a topic, so the texts are fixed."""

import httpx
import structlog

from talkbridge.bells import Bell
from talkbridge.clock import backoff
from talkbridge.config import ApiConfig
from talkbridge.core import Core
from talkbridge.core.proposals import RESULT_WINDOW
from talkbridge.core.tasks import SLOW_AFTER
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.tls import trust_store

log = structlog.get_logger()

GAP = 5  # seconds between posts, so that a burst is one or two
MOST_TRIES = 4  # it is only a hint: Snag polls anyway

_PROPOSED = "An approval is waiting."
_ENDED = "A task has ended."


class Ntfy:
    def __init__(self, core: Core) -> None:
        self._roster = core.roster
        self._clock = core.clock
        self._news: set[str] = set()
        self._added = Bell()
        core.proposals.listeners.append(self._on_proposal)
        core.tasks.listeners.append(self._on_task)

    async def run(self) -> None:
        while True:
            await self._added.until(lambda: self._news)
            text, self._news = " ".join(sorted(self._news)), set()
            for tries in range(1, MOST_TRIES + 1):
                api = self._roster.config.api
                if not api or not (problem := await self._post(api, text)):
                    break
                log.warning("cannot post to ntfy", error=problem, tries=tries)
                await self._clock.sleep(backoff(tries))
            await self._clock.sleep(GAP)

    def _on_proposal(self, proposal: StoredProposal) -> None:
        took = (proposal.ended_at or 0) - (proposal.decided_at or 0)
        if proposal.state == "pending":
            self._add(_PROPOSED)
        elif proposal.decided_via == "api" and took > RESULT_WINDOW:
            self._add(_ENDED)

    def _on_task(self, task: Task) -> None:
        slow = task.resumes or (task.ended_at or 0) - task.created_at > SLOW_AFTER
        if task.delivery == "fetched" and slow:
            self._add(_ENDED)

    def _add(self, text: str) -> None:
        if (api := self._roster.config.api) and api.ntfy_url:
            self._news.add(text)
            self._added.notify()

    async def _post(self, api: ApiConfig, text: str) -> str | None:
        """What went wrong, if anything. It never quotes the URL, since a topic's name is its password."""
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
        except Exception as error:  # a hint is never worth the daemon
            return type(error).__name__
        return "no answer"
