"""Finds the parts of a text that Talk takes for mentions. Like Talk, it finds them in code blocks too."""

import re
from typing import NamedTuple

_NAME = r"[\w@.'-]"
_QUOTED = rf"guest/[0-9a-f]+|(?:group|federated_user)/(?:{_NAME}|[ /:])+|(?:{_NAME}| )+"
_MENTION = re.compile(rf"""(?:^|(?<=[\s@.'-]))@("(?:{_QUOTED})"|{_NAME}+)""", re.ASCII)


class Mention(NamedTuple):
    """Something shaped like a mention, and the ways to write it. The first spelling is the quoted one."""

    type: str  # "user", "call", "group", "guest" or "federated-user"
    id: str
    spellings: tuple[str, ...]


def find_mentions(text: str) -> list[Mention]:
    """Everything shaped like a mention, longest first so that `@erin` cannot eat a part of `@erina`."""
    if "@" not in text:
        return []
    names = sorted(dict.fromkeys(_MENTION.findall(text)), key=len, reverse=True)
    return [_classify(name.strip('"')) for name in names]


def _classify(name: str) -> Mention:
    prefix, slash, rest = name.partition("/")
    if slash:
        return Mention(prefix.replace("_", "-"), rest, (f'@"{name}"',))
    return Mention("call" if name == "all" else "user", name, (f'@"{name}"', f"@{name}"))
