"""Nextcloud 32 with Talk 22, or 29 with Talk 19, in memory, held to recordings of the real things.

`server` is what a test uses. `app` turns HTTP into calls for the `*_api` modules, which change the state in
`talk`, `rooms`, `accounts`, `files` and `notifications`, and describe it with `views` and `room_views`.
"""

from tests.support.simulator.nextcloud import Account, HttpError, Message, Nextcloud
from tests.support.simulator.server import TalkSimulator

__all__ = ["Account", "HttpError", "Message", "Nextcloud", "TalkSimulator"]
