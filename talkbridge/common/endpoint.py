"""Helpers for calling a server that follows OpenAI's API: a model's server or a transcription server."""

import functools
import ipaddress
import re
from urllib.parse import urlsplit

from talkbridge.common.tls import trust_store

CONNECT_TIMEOUT = 10

_PRIVATE_NAME = re.compile(r"[a-z][\w-]*|.+\.(localhost|local|lan|internal|home\.arpa|svc|ts\.net)")

tls = functools.cache(trust_store)


def address(base_url: str, path: str = "") -> str:
    """The full URL of an API path. `base_url` may lack `/v1`, or already end in an API path."""
    url = urlsplit(base_url)
    root = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/audio/transcriptions")
    return url._replace(path=(root or "/v1") + path).geturl()


def is_private(url: str) -> bool:
    """Whether the URL names loopback or a private network. No name is looked up, as the answer can change."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(_PRIVATE_NAME.fullmatch(host))
