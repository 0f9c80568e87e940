"""The time that a real server would spend on a request, apart from waiting. Nothing here sleeps.

The figures are fitted to medians measured on a fork of Talk 22 whose room list makes one more query for each
room. Without that query, a list of 1,000 rooms took about a tenth of the time.
"""

_SECONDS = {"notifications": 0.017, "read": 0.021}
_OTHER_SECONDS = 0.025
# Talk loads all of an account's rooms for the list, however few of them it returns.
_SECONDS_PER_ENTRY = {"rooms": 0.000_264, "notifications": 0.001_5}


def server_seconds(kind: str, entries: int) -> float:
    return _SECONDS.get(kind, _OTHER_SECONDS) + entries * _SECONDS_PER_ENTRY.get(kind, 0)
