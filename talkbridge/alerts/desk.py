"""Takes alerts in, tells the room, asks the agent, and withdraws the fixes that are no longer needed.

Each step works from the store alone, so a restart carries on where the last run stopped.
"""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import structlog

from talkbridge.alerts import wording
from talkbridge.alerts.pace import MOST_REPORTS, may_report
from talkbridge.alerts.repeats import is_news
from talkbridge.core import Core
from talkbridge.store.alerts import Alert, StoredAlert
from talkbridge.store.posts import Post
from talkbridge.store.tasks import NewTask

log = structlog.get_logger()

MOST_WAITING = 5000  # alerts, for one room
MOST_IN_A_REQUEST = 1000
MOST_REQUESTS = 2  # at once for one room, so that people still get their turn with the agent


class Swamped(Exception):
    """Too many alerts are waiting, so nothing of this call was kept."""


class Desk:
    def __init__(self, core: Core) -> None:
        self.received: Counter[str] = Counter()
        """The alerts that were news since the start, by status."""
        self._core = core
        self._store = core.store
        self._alerts = core.store.alerts
        self._posts = core.store.posts
        self._proposals_seen = 0

    def receive(self, webhook: str, alerts: Sequence[Alert]) -> int:
        """Commit one call's alerts, and return how many were news. Raises `Swamped`."""
        settings = self._core.config.webhooks[webhook]
        room = self._core.config.rooms[settings.room or ""].token or ""
        with self._store.transaction():
            if self._alerts.backlog(room) >= MOST_WAITING:
                raise Swamped(f"{MOST_WAITING:,} alerts are waiting already")
            news = [alert for alert in alerts if self._record(alert, webhook, room, bool(settings.agent))]
            if any(alert.status == "resolved" for alert in news):
                self._withdraw_fixes()
            if self._report(room):
                self._hand_over(room)
        self.received.update(alert.status for alert in news)
        log.info("alerts received", webhook=webhook, alerts=len(alerts), new=len(news))
        return len(news)

    async def run(self) -> None:
        while True:
            self.catch_up()
            await self._core.clock.sleep(1)

    def catch_up(self) -> None:
        """Do what had to wait, and withdraw a fix that was proposed after its alert resolved."""
        if (newest := self._alerts.newest_proposing()) != self._proposals_seen:
            self._proposals_seen = newest
            self._withdraw_fixes()
        for room in self._alerts.rooms_waiting():
            with self._store.transaction():
                self._report(room)
                self._hand_over(room)

    def _record(self, alert: Alert, webhook: str, room: str, has_agent: bool) -> bool:
        if not is_news(alert, self._alerts.get(alert.id)):
            self._alerts.heard_again(alert)
            return False
        for_agent = has_agent and (alert.status == "firing" or alert.payload is not None)
        self._alerts.record(alert, webhook=webhook, room=room, for_agent=for_agent)
        return True

    def _hand_over(self, room: str) -> None:
        while self._agent_is_free(room) and (alerts := self._alerts.next_for_agent(room, MOST_IN_A_REQUEST)):
            self._ask_agent(alerts)

    def _report(self, room: str) -> bool:
        """Tell the room what is new, if its turn has come. Returns whether it did."""
        fact = f"alert reports:{room}"
        earlier = [post for post in map(self._posts.get, self._store.fact(fact) or ()) if post]
        times = [post.ended_at for post in earlier if post.ended_at]
        # While a report is unsent, as when Nextcloud is down, alerts gather for the next.
        is_due = len(times) == len(earlier) and may_report(times, self._core.clock.now())
        if not is_due or not (alerts := self._alerts.untold(room)):
            return False
        report = self._post(room, alerts)
        self._alerts.mark_told(room, report.id)
        self._store.set_fact(fact, [post.id for post in [*earlier, report]][-MOST_REPORTS:])
        return True

    def _post(self, room: str, alerts: Sequence[StoredAlert]) -> Post:
        settings = self._core.access.rooms.get(room)
        if not settings or settings.style == "snag":  # Snag announces nothing but notices
            is_well = all(alert.status != "firing" for alert in alerts)
            return self._posts.add(room, "alert", wording.spoken_report(alerts), ok=is_well)
        # News that only ends what one message told is a reply to that message.
        parents = {None if alert.firings else alert.report for alert in alerts}
        parent = parents.pop() if len(parents) == 1 else None
        return self._posts.add(room, "alert", wording.report(alerts), parent=parent)

    def _agent_is_free(self, room: str) -> bool:
        """While it is not, alerts gather into one request, and those that resolve drop out."""
        return self._alerts.requests_under_way(room) < MOST_REQUESTS and not any(
            post.paced for post in self._posts.waiting_in(room)
        )

    def _ask_agent(self, alerts: Sequence[StoredAlert]) -> None:
        first, last = alerts[0], max(alert.report or 0 for alert in alerts)
        self._alerts.mark_handed(alerts)
        settings = self._core.config.webhooks.get(first.webhook)
        if not settings or not settings.agent:  # the config has changed since
            return
        data = {"payload": json.loads(first.payload)} if first.payload else {"alerts": [*map(_entry, alerts)]}
        task = NewTask(
            agent=settings.agent,
            channel="webhook",
            delivery="notice",
            text=wording.briefing(alerts),
            room=first.room,
            parent_post=last,
            context={"webhook": first.webhook, **data},
        )
        self._core.tasks.submit(task)

    def _withdraw_fixes(self) -> None:
        for number in self._alerts.needless_proposals():
            with self._store.transaction():
                self._core.proposals.withdraw(number, "its alert has resolved.")
                self._drop_if_unseen(number)

    def _drop_if_unseen(self, number: int) -> None:
        """A proposal that was still waiting for its turn need not be shown, only to be withdrawn."""
        copies = self._posts.copies(number)
        untried = all(copy.state == "waiting" and not copy.failures for copy in copies)
        if copies and untried and self._posts.delay_of(copies[0]):
            for post in self._posts.waiting_in(copies[0].room):
                if post.proposal == number:
                    self._posts.end(post, "replaced")


def _entry(alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.id,
        "name": alert.name,
        "status": alert.status,
        "labels": alert.labels,
        "annotations": alert.annotations,
        "started": datetime.fromtimestamp(alert.started, UTC).isoformat() if alert.started else None,
        "url": alert.url,
    }
