"""Turns each sender's body into alerts. Unknown fields are ignored, since senders add them."""

import hashlib
import json
import re
import secrets
import sys
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Literal

from pydantic import BaseModel, Field, JsonValue, RootModel

from talkbridge.common.clock import MINUTE
from talkbridge.common.text import shorten
from talkbridge.store.alerts import Alert, Status

LEFT_OUT = "truncatedAlerts"
"""The one value of the note that counts the alerts which Alertmanager left out. No other note has values."""

_MOST_LABELS = 100
_LONGEST_VALUE = 2000  # more than a command's argument takes, so a value that was cut is never accepted
_TEXT_KEYS = ("title", "subject", "summary", "message", "msg", "text")
# In Uptime Kuma, 2 is pending and 3 is maintenance.
_KUMA_STATUSES: dict[int, Status] = {0: "firing", 1: "resolved", 3: "lapsed"}


class _ManagedAlert(BaseModel):
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    annotations: dict[str, str] | None = None
    values: dict[str, JsonValue] | None = None
    starts: datetime | None = Field(default=None, alias="startsAt")
    ends: datetime | None = Field(default=None, alias="endsAt")
    fingerprint: str = ""
    url: str = Field(default="", alias="generatorURL")


class AlertmanagerBody(BaseModel):
    """A group of alerts from Alertmanager, or from Grafana, which sends the same format."""

    alerts: list[_ManagedAlert]
    group: str = Field(default="", alias="groupKey")
    truncated: int | None = Field(default=0, alias="truncatedAlerts")

    def read(self, webhook: str) -> list[Alert]:
        alerts = [
            Alert(
                id=_id(webhook, alert.fingerprint or sorted(alert.labels.items())),
                status=alert.status,
                name=shorten(alert.labels.get("alertname") or webhook, _LONGEST_VALUE),
                labels=_bounded(alert.labels),
                annotations=_bounded(alert.annotations or {}),
                values=_numbers(alert.values or {}),
                started=_seconds(alert.starts),
                ended=_seconds(alert.ends),
                url=alert.url if len(alert.url) <= _LONGEST_VALUE else "",
            )
            for alert in self.alerts
        ]
        if self.truncated:
            latest = max((alert.started or 0 for alert in alerts), default=0)  # tells one storm from the next
            note = _note(webhook, "", key=[self.group, self.truncated, latest])
            alerts.append(replace(note, values={LEFT_OUT: self.truncated}))
        return alerts


class _Heartbeat(BaseModel):
    status: int
    time: datetime | None = None
    msg: str | None = None
    important: bool = False
    """True when the status has changed, and false for a reminder."""


class _Tag(BaseModel):
    name: str
    value: str | None = None


class _Monitor(BaseModel):
    id: int
    name: str
    type: str | None = None
    url: str | None = None
    hostname: str | None = None
    docker_container: str | None = None
    tags: list[_Tag] = []
    interval: float | None = None
    timeout: float | None = None
    resend_every: int | None = Field(default=None, alias="resendInterval")
    """How many failed checks pass between reminders. With 0 there are none."""

    @property
    def lapses_after(self) -> float | None:
        """Time for two reminders.

        Kuma sends nothing when a monitor is paused, deleted or put in maintenance, nor when it is up after a
        maintenance. The only sign is that its reminders stop.
        """
        if not self.resend_every or not self.interval:
            return None
        return 2 * self.resend_every * (self.interval + (self.timeout or 0)) + MINUTE


class KumaBody(BaseModel):
    msg: str
    heartbeat: _Heartbeat | None = None
    monitor: _Monitor | None = None

    def read(self, webhook: str) -> list[Alert]:
        beat, monitor = self.heartbeat, self.monitor
        if not beat or not monitor or beat.status not in _KUMA_STATUSES:
            return [_note(webhook, self.msg)]  # a test, or a certificate that expires soon
        own = monitor.model_dump(include={"type", "hostname", "docker_container"})
        labels = {tag.name: tag.value for tag in monitor.tags} | own
        # A monitor's address may hold a login, or a key in its query.
        address = re.match(r"(https?://)(?:[^/]*@)?([^?#]+)", monitor.url or "")
        return [
            Alert(
                id=_id(webhook, monitor.id),
                status=_KUMA_STATUSES[beat.status],
                name=shorten(monitor.name, _LONGEST_VALUE),
                labels=_bounded({name: value for name, value in labels.items() if value}),
                annotations=_bounded({"summary": beat.msg} if beat.msg else {}),
                started=_seconds(beat.time) if beat.important else None,
                url="".join(address.groups())[:_LONGEST_VALUE] if address else "",
                lapses_after=monitor.lapses_after,
            )
        ]


class JsonBody(RootModel[JsonValue]):
    def read(self, webhook: str, key: str | None) -> list[Alert]:
        payload = self.model_dump_json()
        fields = self.root if isinstance(self.root, dict) else {}
        texts = [text for name in _TEXT_KEYS if isinstance(text := fields.get(name), str) and text.strip()]
        return [_note(webhook, ": ".join(texts) or payload, key=key, payload=payload)]


def _note(webhook: str, text: str, *, key: object = None, payload: str | None = None) -> Alert:
    """An alert that is posted once and never resolves. Without a key, it is never taken for a repeat."""
    return Alert(
        id=_id(webhook, ["note", key or secrets.token_hex(16)]),
        status="note",
        name=webhook,
        annotations=_bounded({"summary": text}),
        payload=payload,
    )


def _id(webhook: str, fingerprint: object) -> str:
    return hashlib.sha256(json.dumps([webhook, fingerprint]).encode()).hexdigest()[:24]


def _bounded(pairs: Mapping[str, str]) -> dict[str, str]:
    kept = islice(pairs.items(), _MOST_LABELS)
    return {shorten(name, _LONGEST_VALUE): shorten(value, _LONGEST_VALUE) for name, value in kept}


def _numbers(values: Mapping[str, JsonValue]) -> dict[str, float]:
    """What Grafana measured. A query with no data has no number."""
    return {
        shorten(name, _LONGEST_VALUE): value
        for name, value in islice(values.items(), _MOST_LABELS)
        if isinstance(value, int | float) and abs(value) <= sys.float_info.max
    }


def _seconds(time: datetime | None) -> float | None:
    """Uptime Kuma's times are in UTC and do not say so. Go writes the year 1 for no time."""
    if not time or not 1970 < time.year < 9999:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
