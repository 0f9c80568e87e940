"""Helpers for calling a server that follows OpenAI's API: a model's server or a transcription server."""

import functools
from urllib.parse import urlsplit

from talkbridge.common.tls import trust_store

CONNECT_TIMEOUT = 10

tls = functools.cache(trust_store)

_REFUSALS = {
    401: "refused the API key.",
    402: "wants payment: the account is out of credit.",
    403: "does not allow that: the API key lacks the right, or the request was flagged.",
    404: "has no such model or path. Check `model` and `base_url`.",
    429: "is busy, or over its quota. Try again later.",
    503: "is not ready. Try again in a moment.",
}


def address(base_url: str, path: str = "") -> str:
    """The full URL of an API path. `base_url` may lack `/v1`, or already end in an API path."""
    url = urlsplit(base_url)
    root = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/audio/transcriptions")
    return url._replace(path=(root or "/v1") + path).geturl()


def refusal(status: int) -> str:
    """What the server did, to follow its name. Its own words may quote the key or the question."""
    return _REFUSALS.get(status, f"answered with status {status}.")
