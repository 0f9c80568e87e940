"""Nextcloud 29 with Talk 19, in memory, held to recordings of the real thing.

`server` is what a test uses. `app` turns HTTP into calls for the `*_api` modules, which change the state in
`talk`, `rooms` and `accounts`, and describe it with `views`.
"""

from talkbridge._simulator.server import TalkSimulator

__all__ = ["TalkSimulator"]
