"""Takes alerts in, and has the room told, the agent asked and needless fixes withdrawn.

Each step works from the store alone, so a restart carries on where the last run stopped.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import structlog

from talkbridge.access import Access
from talkbridge.alerts.fixes import Fixes
from talkbridge.alerts.repeats import is_news
from talkbridge.alerts.reporter import AlertReporter
from talkbridge.alerts.requests import AgentRequests
from talkbridge.common.clock import Clock
from talkbridge.core.proposals import Proposals
from talkbridge.core.tasks import Tasks
from talkbridge.store import Store
from talkbridge.store.alerts import Alert, StoredAlert

log = structlog.get_logger()

MOST_WAITING = 5000  # for one room. Past it, and up to twice as many, a name that has none waiting is taken.


class TooManyAlerts(Exception):
    """A call's newly firing alerts were not all kept, so it has to be sent again."""


class AlertDispatcher:
    """Stores the alerts that webhooks bring, and each second does whatever they have made due."""

    def __init__(
        self, store: Store, access: Access, clock: Clock, tasks: Tasks, proposals: Proposals
    ) -> None:
        self.received: Counter[str] = Counter()
        """The alerts that were news since the start, by status."""
        self._store = store
        self._access = access
        self._clock = clock
        self._alerts = store.alerts
        self._fixes = Fixes(store, proposals)
        self._requests = AgentRequests(store, access, tasks)
        self._reporter = AlertReporter(store, clock, self._requests)
        self._proposals_seen = 0

    def receive(self, webhook: str, alerts: Sequence[Alert]) -> int:
        """Commit one call's alerts, and return how many were news. Raises `TooManyAlerts`, after that."""
        settings = self._access.config.webhooks[webhook]
        room = self._access.config.rooms[settings.room or ""].token or ""
        news: list[Alert] = []
        refused = 0
        with self._store.transaction():
            backlog = self._alerts.backlog(room)
            waiting = backlog.total()
            for alert in alerts:
                if not self._is_news(alert, room):
                    self._alerts.heard_again(alert)
                elif alert.is_over or waiting < MOST_WAITING * (1 if alert.name in backlog else 2):
                    for_agent = bool(settings.agent and (alert.status == "firing" or alert.payload))
                    self._alerts.record(alert, webhook=webhook, room=room, for_agent=for_agent)
                    news.append(alert)
                else:
                    refused += 1
            if any(alert.is_over for alert in news):
                self._fixes.withdraw_needless()
            if self._reporter.report(room):
                self._requests.submit_due(room)
        self.received.update(alert.status for alert in news)
        log.info("alerts received", webhook=webhook, alerts=len(alerts), new=len(news))
        if refused:
            raise TooManyAlerts(f"{waiting:,} alerts are waiting already, so {refused:,} more were not kept")
        return len(news)

    async def run(self) -> None:
        while True:
            self.catch_up()
            await self._clock.sleep(1)

    def catch_up(self) -> None:
        """Do what had to wait, and withdraw a fix that was proposed after its alert resolved."""
        if lapsed := [alert for alert in self._alerts.overdue() if self._has_lapsed(alert)]:
            self._end_lapsed(lapsed)
        if (newest := self._alerts.newest_proposing()) != self._proposals_seen:
            self._proposals_seen = newest
            with self._store.transaction():
                self._fixes.withdraw_needless()
        for request in self._alerts.failed_requests():
            with self._store.transaction():
                self._requests.retry_later(request)
        for room in self._alerts.rooms_waiting():
            with self._store.transaction():
                self._reporter.report(room)
                self._requests.submit_due(room)

    def _end_lapsed(self, alerts: Sequence[StoredAlert]) -> None:
        with self._store.transaction():
            for alert in alerts:
                ended = replace(alert, status="lapsed")
                self._alerts.record(ended, webhook=alert.webhook, room=alert.room, for_agent=False)
            self._fixes.withdraw_needless()
        self.received["lapsed"] += len(alerts)

    def _is_news(self, alert: Alert, room: str) -> bool:
        """Whether the room should hear of it. A repeat is news too, if its first report never arrived."""
        known = self._alerts.get(alert.id)
        if known and alert.status == known.status == "firing":
            report = self._store.posts.get(known.report) if known.report and not known.firings else None
            if known.room != room or (report and report.state == "abandoned"):
                return True
        return is_news(alert, known, self._clock.now())

    def _has_lapsed(self, alert: StoredAlert) -> bool:
        """Whether its sender has stopped repeating it. Time in which the bridge was down does not count."""
        return alert.heard_at < self._store.age_clock.cutoff(alert.lapses_after or 0)
