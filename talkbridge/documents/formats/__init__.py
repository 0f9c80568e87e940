"""The code that opens each format. It runs only in the confined process, which `__main__` starts."""

from talkbridge.language import Message


class Unreadable(Exception):
    """A file cannot be read, for this reason."""

    def __init__(self, reason: Message) -> None:
        self.reason = reason
