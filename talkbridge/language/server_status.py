"""Explains an error status from a server that follows OpenAI's API."""

from talkbridge.language.message import Message, Text

_EXPLAINED = (401, 402, 403, 404, 429, 503)


def explain_status(server: Text, status: int) -> Message:
    """Why `server` refused a request. Its own words are left out, since they may quote a secret."""
    if status in _EXPLAINED:
        return Message(f"server_status.http_{status}", server=server)
    return Message("server_status.other", server=server, status=status)
