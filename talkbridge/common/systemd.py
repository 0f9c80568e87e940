"""The sd_notify protocol: readiness, a status line and the watchdog."""

import os
import socket
from contextlib import suppress


def notify(*assignments: str) -> None:
    """Send assignments such as `READY=1` to systemd. Does nothing if systemd did not start us."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.setblocking(False)
            abstract = address.startswith("@")
            sender.sendto("\n".join(assignments).encode(), "\0" + address[1:] if abstract else address)
