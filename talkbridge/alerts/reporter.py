"""Tells a room of its alerts."""

from collections.abc import Sequence

from talkbridge.alerts import wording
from talkbridge.alerts.rate_limit import MOST_REPORTS, may_report
from talkbridge.alerts.requests import AgentRequests
from talkbridge.common.clock import Clock
from talkbridge.store import Store
from talkbridge.store.alerts import StoredAlert
from talkbridge.store.operations import AlertContent, Send
from talkbridge.store.posts import Post


class AlertReporter:
    """Posts a room's changed alerts as one report, no more often than `may_report` allows."""

    def __init__(self, store: Store, clock: Clock, requests: AgentRequests) -> None:
        self._store = store
        self._clock = clock
        self._requests = requests
        self._alerts = store.alerts
        self._posts = store.posts

    def report(self, room: str) -> bool:
        """Tell the room what is new, if its turn has come. Returns whether it did."""
        fact = f"alert reports:{room}"
        earlier = [post for post in map(self._posts.get, self._store.fact(fact) or ()) if post]
        times = [post.ended_at for post in earlier if post.ended_at]
        # While a report is unsent, as when Nextcloud is down, alerts gather for the next.
        is_due = len(times) == len(earlier) and may_report(times, self._clock.now())
        if not is_due or not (alerts := self._alerts.untold(room)):
            return False
        report = self._post(room, alerts)
        self._alerts.mark_told(room, report.id)
        self._store.set_fact(fact, [post.id for post in [*earlier, report]][-MOST_REPORTS:])
        return True

    def _post(self, room: str, alerts: Sequence[StoredAlert]) -> Post:
        firing = self._alerts.firing_in(room)
        crowded = any(alert.for_agent for alert in alerts) and self._requests.is_crowded(room)
        # News that only ends what one message told is a reply to that message.
        parents = {None if alert.firings else alert.report for alert in alerts}
        parent = parents.pop() if len(parents) == 1 else None
        content = AlertContent(
            wording.report(alerts, firing=firing, crowded=crowded),
            spoken=wording.spoken_report(alerts, firing=firing, crowded=crowded),
            ok=all(alert.status in ("resolved", "note") for alert in alerts),
        )
        return self._posts.add(room, Send(content, parent=parent))
