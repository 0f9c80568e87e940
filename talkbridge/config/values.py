"""Validators for single config values, in the forms that people type and paste.

Each scalar arrives as text.
"""

import base64
import ipaddress
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator
from pydantic_core import PydanticKnownError, core_schema

from talkbridge.common.fields import split_web_address
from talkbridge.common.people import GROUP
from talkbridge.config.cron import cron_line

# The schema for editors has this pattern too.
ADDRESS = r"(?:\[([0-9a-fA-F:]+)\]:|([\w.-]+):)?(\d{1,5})"

# Paths of Nextcloud's pages. Only some /apps/NAME are here, since people also install Nextcloud under /apps.
_PAGES = (
    r"(index|remote|public|status|ocs/v[12])\.php",
    "apps/(dashboard|files|spreed)",
    "settings/(admin|apps|user|users)",
    r"call/\w+",
    "login",
)


class Address(NamedTuple):
    """The host and port to listen on."""

    host: str
    port: int


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def server_url(text: str) -> str:
    """Nextcloud's base URL, given that URL or the address of one of Nextcloud's pages."""
    if not (url := split_web_address(text.strip())):
        raise ValueError("write the server's full address, as in https://cloud.example.com")
    if url.username or url.password:
        raise ValueError("take the login out of the address: it belongs in `user` and `app_password_file`")
    path = re.sub(rf"/({'|'.join(_PAGES)})(/.*)?$", "", url.path)
    return f"{url.scheme}://{url.netloc}{path.rstrip('/')}"


def room_token(text: str) -> str:
    """A room's token, from the token or the room's link."""
    match = re.fullmatch(r"(?:.*/call/)?([a-z0-9]{4,30})/?(?:[?#].*)?", text.strip())
    if not match:
        raise ValueError("give the room's link, or the 4 to 30 small letters and digits after /call/ in it")
    return match[1]


def signing_key(secret: str) -> bytes:
    """A command webhook's key, by Snag's rule: base64 after `whsec_`, and otherwise the text itself."""
    if not secret.startswith("whsec_"):
        return secret.encode()
    with suppress(ValueError):
        if key := base64.b64decode(secret.removeprefix("whsec_"), validate=True):
            return key
    raise ValueError("starts with whsec_, but the rest is not base64: copy the whole secret from Snag")


def is_group(entry: str) -> bool:
    """Whether an entry in `users` or `approvers` names a group."""
    return entry.startswith(GROUP)


def folded(user: str) -> str:
    """A user id in the form for comparing: to Nextcloud, `Alice` and `alice` are one account."""
    return user.lower()


def is_same_user(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and folded(one) == folded(other)


def as_address(value: Any) -> Any:
    """Read `host:port`, `[ipv6]:port`, or a port alone, which means loopback."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(ADDRESS, value.strip())
    if not match or int(match[3]) > 65535:
        raise ValueError("write host:port, as in 127.0.0.1:8750")
    return Address(match[1] or match[2] or "127.0.0.1", int(match[3]))


def _time_zone(text: str) -> str:
    try:
        ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{text!r} is not a time zone: use a name such as Europe/London or UTC") from None
    return text


ServerUrl = Annotated[str, AfterValidator(server_url)]
RoomToken = Annotated[str, AfterValidator(room_token)]
ListenAddress = Annotated[Address, BeforeValidator(as_address)]
Cron = Annotated[str, AfterValidator(cron_line)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]


@dataclass(frozen=True, eq=False)
class KeyOf:
    """Limits a text to the keys of a table, as `Literal` would if the table were fixed."""

    table: Mapping[str, object]

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        choices = core_schema.literal_schema(list(self.table))
        return core_schema.no_info_plain_validator_function(self._check, json_schema_input_schema=choices)

    def _check(self, value: object) -> str:
        if isinstance(value, str) and value in self.table:
            return value
        raise PydanticKnownError("literal_error", {"expected": " or ".join(map(repr, self.table))})


def folder_path(text: str) -> str:
    """A folder's path as Nextcloud has it, with no slash at either end."""
    parts = [part.strip() for part in re.split(r"[/\\]", unicodedata.normalize("NFC", text))]
    return "/".join(part for part in parts if part not in ("", "."))


def by_folder(value: Any) -> Any:
    """Read a mapping whose keys are folders in the bot's files."""
    if value and not isinstance(value, dict):
        raise ValueError("write each folder on a line of its own, with its readers, as in Handbook: everyone")
    folders: dict[str, Any] = {}
    for key, readers in (value or {}).items():
        path = folder_path(str(key))
        if not path or ".." in path.split("/") or "://" in str(key):
            raise ValueError(f"{key!r} is not a folder's path in the bot's files, such as HR/Contracts")
        if path in folders:
            raise ValueError(f"{path} is listed twice: keep one")
        folders[path] = readers or ()
    return folders
