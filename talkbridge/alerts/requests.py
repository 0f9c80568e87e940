"""Asks the agent about firing alerts: a few at a time, each name in turn, and again after a failure."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import structlog

from talkbridge.access import Access
from talkbridge.alerts import wording
from talkbridge.common.clock import DAY, MINUTE
from talkbridge.core.proposing import MOST_OPEN, MOST_OPEN_FOR_ALERTS
from talkbridge.core.tasks import Tasks
from talkbridge.store import Store
from talkbridge.store.alert_turns import MOST_PACED
from talkbridge.store.alerts import LONGEST_RETRY_WAIT, Alert, StoredAlert
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import OPEN
from talkbridge.store.tasks import NewTask

log = structlog.get_logger()

MOST_IN_A_REQUEST = 20
MOST_REQUESTS = 2  # at once for one room, so that people still get their turn with the agent
NAMES_WITH_A_PLACE = 10  # so many names can have open proposals, however many the others have
SHARED_PLACES = MOST_OPEN - NAMES_WITH_A_PLACE

_PLACES_PER_ALERT = 2  # set aside until the agent has shown how many fixes it proposes
_RETRIED_FOR = DAY  # after the sender last sent the alert


class AgentRequests:
    """Turns stored alerts into tasks, within the limits on a room's tasks and open proposals."""

    def __init__(self, store: Store, access: Access, tasks: Tasks) -> None:
        self._store = store
        self._alerts = store.alerts
        self._access = access
        self._tasks = tasks

    def submit_due(self, room: str) -> None:
        """Submit the room's alerts that can go now. The others wait, and drop out if they resolve."""
        while alerts := self._next_request(room):
            self._submit(alerts)

    def retry_later(self, request: int) -> None:
        """Queue again each alert that this failed request has left without a fix."""
        fixed = {each.id for fix in self._alerts.fixes_of(request) for each in self._alerts.causes_of(fix)}
        for alert in self._alerts.in_request(request):
            if alert.id in fixed:
                self._alerts.mark_handed([alert], None)
            elif alert.heard_at < self._store.age_clock.cutoff(_RETRIED_FOR):
                self._alerts.count_failure(alert, retry_in=None)
            else:
                wait = min(MINUTE * 2**alert.failures, LONGEST_RETRY_WAIT)
                self._alerts.count_failure(alert, retry_in=wait)

    def is_crowded(self, room: str) -> bool:
        """Whether there are too few places for each waiting alert to have a proposal."""
        return len(self._open_proposals(room)) + self._alerts.count_for_agent(room) > SHARED_PLACES

    def _next_request(self, room: str) -> list[StoredAlert]:
        """Alerts of one webhook, as many as the request's text has room for, or a single payload."""
        ids = self._next_in_turn(room)
        alerts = sorted(self._alerts.among(ids), key=lambda alert: ids.index(alert.id))
        if not alerts or alerts[0].payload:
            return alerts[:1]
        # Those that have failed go apart, in case one of them is the cause.
        kind = alerts[0].webhook, bool(alerts[0].failures)
        alerts = [alert for alert in alerts if (alert.webhook, bool(alert.failures)) == kind]
        while len(alerts) > 1 and len(wording.briefing(alerts)) > wording.LONGEST_BRIEFING:
            alerts.pop()
        return alerts

    def _next_in_turn(self, room: str) -> list[str]:
        """The ids of the alerts to ask about next. The name that has the fewest fixes goes first."""
        under_way, unposted = self._alerts.requests_under_way(room), self._alerts.requests_unposted(room)
        if len(under_way) >= MOST_REQUESTS or len(unposted) >= MOST_PACED:
            return []
        held = {name for names in unposted for name in names}  # these have enough waiting to be posted
        ready = [(id_, name) for id_, name in self._alerts.ready_for_agent(room) if name not in held]
        if not ready:
            return []
        numbers = self._open_proposals(room)
        turns = self._names_fixed_by(numbers) + Counter(name for names in under_way for name in names)
        names_served, turn_of = len(turns), {}
        for id_, name in ready:
            turn_of[id_] = turns[name]
            turns[name] += 1
        asked = sum(map(len, under_way))
        chosen: list[str] = []
        for id_ in sorted(turn_of, key=turn_of.__getitem__)[:MOST_IN_A_REQUEST]:
            if turn_of[id_]:
                has_place = len(numbers) + _PLACES_PER_ALERT * (asked + len(chosen)) < SHARED_PLACES
            else:
                is_kept = names_served + len(chosen) < NAMES_WITH_A_PLACE
                has_place = len(numbers) + len(chosen) < (MOST_OPEN_FOR_ALERTS if is_kept else MOST_OPEN)
            if has_place:
                chosen.append(id_)
        return chosen

    def _open_proposals(self, room: str) -> set[int]:
        """The numbers of those that count towards the same limit as this room's next fix."""
        proposals = self._store.proposals.in_state(*OPEN)
        return {each.number for each in proposals if each.asked_in == room and not each.asker}

    def _names_fixed_by(self, numbers: set[int]) -> Counter[str]:
        fixes = [fix for fix in self._alerts.unbegun_fixes() if fix.number in numbers]
        names = Counter(name for fix in fixes for name in {each.name for each in self._alerts.causes_of(fix)})
        # A JSON webhook's call lists no alert, and has the name of the webhook.
        calls = [self._store.tasks.get(fix.request) for fix in fixes if not fix.alerts]
        return names + Counter(call.context.get("webhook", "") for call in calls if call)

    def _room_of(self, webhook: str) -> str | None:
        settings = self._access.config.webhooks.get(webhook)
        return self._access.config.rooms[settings.room].token if settings and settings.room else None

    def _submit(self, alerts: Sequence[StoredAlert]) -> None:
        first = alerts[0]
        settings = self._access.config.webhooks.get(first.webhook)
        if not settings or not settings.agent or self._room_of(first.webhook) != first.room:
            log.warning(
                "alerts not given to an agent, since their webhook has changed", webhook=first.webhook
            )
            self._alerts.mark_handed(alerts, None)
            return
        data = {"payload": json.loads(first.payload)} if first.payload else {"alerts": [*map(_entry, alerts)]}
        new = NewTask(
            agent=settings.agent,
            origin=Origin.ALERT,
            text=wording.briefing(alerts),
            room=first.room,
            parent_post=max(alert.report or 0 for alert in alerts),
            context={"webhook": first.webhook, **data},
        )
        task = self._tasks.submit(new)
        # A payload is handed over once: nothing says that it is still true, or safe to act on twice.
        self._alerts.mark_handed(alerts, None if first.payload else task.id)


def _entry(alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.id,
        "name": alert.name,
        "status": alert.status,
        "labels": alert.labels,
        "annotations": alert.annotations,
        "values": alert.values,
        "started": datetime.fromtimestamp(alert.started, UTC).isoformat() if alert.started else None,
        "url": alert.url,
    }
