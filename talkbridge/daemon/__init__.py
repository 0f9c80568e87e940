"""The running bridge.

`parts` builds it, `bridge` runs and stops it, `reloading` changes it, and `process` obeys the signals.
"""

from talkbridge.daemon.bridge import DRAIN, Bridge

__all__ = ["DRAIN", "Bridge"]
