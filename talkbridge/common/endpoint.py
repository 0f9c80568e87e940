"""Helpers for calling a server that follows OpenAI's API: a model's server or a transcription server."""

import functools
from urllib.parse import urlsplit

from talkbridge.common.tls import trust_store

CONNECT_TIMEOUT = 10

tls = functools.cache(trust_store)


def address(base_url: str, path: str = "") -> str:
    """The full URL of an API path. `base_url` may lack `/v1`, or already end in an API path."""
    url = urlsplit(base_url)
    root = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/audio/transcriptions")
    return url._replace(path=(root or "/v1") + path).geturl()
