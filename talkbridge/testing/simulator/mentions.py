"""Which parts of a text Talk takes for mentions. It knows nothing of Markdown, so code is no shelter."""

import re
from typing import NamedTuple

_NAME = r"[\w@.'-]"
_MENTION = re.compile(rf"""(?:^|(?<=[\s@.'-]))@(?:"((?:group/)?(?:{_NAME}| )+)"|({_NAME}+))""", re.ASCII)


class Mention(NamedTuple):
    type: str  # "user", "group" or "call"
    id: str

    @property
    def spellings(self) -> tuple[str, ...]:
        if self.type == "group":
            return (f'@"group/{self.id}"',)
        return f'@"{self.id}"', f"@{self.id}"


def find_mentions(text: str) -> list[Mention]:
    """Everything shaped like a mention, longest first so that `@erin` cannot eat a part of `@erina`."""
    if "@" not in text:
        return []
    names = dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(text))
    return [_classify(name) for name in sorted(names, key=len, reverse=True)]


def _classify(name: str) -> Mention:
    if name.startswith("group/"):
        return Mention("group", name.removeprefix("group/"))
    return Mention("call" if name == "all" else "user", name)
