"""Alerts from monitoring: posted to a room by the bridge itself, and then handed to an agent."""

from talkbridge.alerts.desk import Desk, Swamped

__all__ = ["Desk", "Swamped"]
