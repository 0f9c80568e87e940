"""The address at which people open Nextcloud. It is only for links: no request of the bridge's goes there."""

import re
from urllib.parse import urlsplit

from talkbridge.config import Config
from talkbridge.config.values import is_loopback
from talkbridge.store import Store

_TOLD = "public url"  # the stored fact with what Nextcloud last said, by the `nextcloud.url` that was asked
_SIGN_IN = re.compile(r"(https?://[^\s()<>]+?)((?:/index\.php)?/login/v2/flow/\w+)")


def public_url(config: Config, store: Store) -> str:
    """`nextcloud.public_url`, or else the address in Nextcloud's last sign-in link, or `nextcloud.url`."""
    nextcloud = config.nextcloud
    assert nextcloud
    return nextcloud.public_url or (store.fact(_TOLD) or {}).get(nextcloud.url) or nextcloud.url


def public_sign_in_link(link: str, config: Config, store: Store | None = None) -> str:
    """A sign-in link of Nextcloud's as people can open it. The store notes the address that it names.

    Behind a proxy Nextcloud may name plain http or this machine, and then `nextcloud.url` may be better.
    """
    nextcloud, parts = config.nextcloud, _SIGN_IN.fullmatch(link)
    if not (nextcloud and parts):
        return link
    told = max(parts[1], nextcloud.url, key=_reach)
    if store:
        store.set_fact(_TOLD, {nextcloud.url: told})
    return (nextcloud.public_url or told) + parts[2]


def _reach(url: str) -> tuple[bool, bool]:
    address = urlsplit(url)
    return not is_loopback(address.hostname or ""), address.scheme == "https"
