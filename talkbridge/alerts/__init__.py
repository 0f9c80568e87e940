"""Alerts from monitoring: posted to a room by the bridge itself, and then handed to an agent."""

from talkbridge.alerts.dispatcher import AlertDispatcher, TooManyAlerts

__all__ = ["AlertDispatcher", "TooManyAlerts"]
