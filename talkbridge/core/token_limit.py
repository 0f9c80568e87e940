"""An agent's `daily_tokens`: how many each person may use between two midnights."""

from datetime import datetime
from zoneinfo import ZoneInfo

from talkbridge.language import Message
from talkbridge.language.dates import moment
from talkbridge.sdk.outputs import Failed, ToolUse, Usage
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import Task
from talkbridge.store.usage import UsageTable, payer_of


class TokenLimit:
    """The limit as it applies to one task. `zone` is the one in which the asker is told of the reset."""

    def __init__(self, usage: UsageTable, task: Task, limit: int, zone: str) -> None:
        self._usage = usage
        self._task = task
        self._limit = limit
        self._zone = ZoneInfo(zone)
        self._has_used_tokens = self._has_passed = False

    def refusal(self) -> Message | None:
        """What to tell the asker, if today's tokens are used up."""
        task = self._task
        if self._usage.today(task.agent).get(payer_of(task.user, task.origin), 0) < self._limit:
            return None
        reset = moment(datetime.fromtimestamp(self._usage.day()[1], self._zone))
        if task.user:
            return Message("daily_tokens.person", limit=self._limit, reset=reset)
        if task.origin is Origin.SCHEDULE:
            return Message("daily_tokens.schedules", limit=self._limit, reset=reset)
        return Message("daily_tokens.alerts", limit=self._limit, reset=reset)

    def check(self, stored: Usage | ToolUse) -> None:
        """Raise `Failed` if this output shows that the task is carrying on past the limit.

        The model's response that passes the limit is paid for, so it may still be the answer.
        """
        if isinstance(stored, Usage) and not self._has_passed:
            self._has_used_tokens, self._has_passed = True, self.refusal() is not None
        elif self._has_used_tokens and (refusal := self.refusal()):
            raise Failed(refusal)
