"""Keeps a personal task's links from being fetched, since a link can carry data to whoever serves it.

Talk's apps have the server fetch any `http(s)://` word that has white space on both sides. They look at the
raw text, so a code block is no shelter. A Markdown link needs a click, and an image may load by itself.
"""

import re
from collections.abc import Callable, Iterable

from talkbridge.access.public_url import public_url
from talkbridge.common.people import EVERYONE
from talkbridge.config import Config
from talkbridge.store import Store
from talkbridge.store.tasks import Task

_JOINER = "\u2060"  # invisible, and not white space
_END = ".,;:!?)]*_"  # of the sentence around a link
_ADDRESS = r"(?:https?://|(?<![\w.-])www\.)[^\s<>\"`]++"

_ANY_SIGN = re.compile(r"//|www\.|\][(:]|<", re.IGNORECASE)
_PIECE = re.compile(
    rf"""(?P<code> ^```.*?(?:^```|\Z) | `[^`\n]++` )
       | !? \[ (?P<label>[^\[\]\n`]{{0,500}}+) \] \( (?P<destination>https?://[^\s<>"`()]{{1,2000}}+) \)
       | (?P<bare>{_ADDRESS})""",
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_FETCHED = re.compile(r"(?<!\S)https?://\S++", re.IGNORECASE)
# What is left of Markdown's and HTML's ways to name another host, which entities and escapes can disguise.
_DISGUISED = re.compile(r"\](?=[(:]\s*+(?P<destination>[^\s)]{0,2000}+))|<(?=(?:img|a)\s)", re.IGNORECASE)


def defuse_links(text: str, tasks: Callable[[], Iterable[Task]], config: Config, store: Store) -> str:
    """The text with its links as code, if one of the tasks that it comes from could leak."""
    if not _ANY_SIGN.search(text):
        return text
    if not (personal := [task for task in tasks() if task.could_leak or _is_restricted(task, config)]):
        return text
    return as_code(
        text,
        " ".join(task.text for task in personal),
        public_url(config, store) if config.nextcloud else None,
    )


def _is_restricted(task: Task, config: Config) -> bool:
    """Whether it drew on documents that are not for everyone, which another document could ask it to send."""
    return any(
        each.agent not in config.agents
        or EVERYONE not in config.agents[each.agent].documents.get(each.path, ())
        for each in task.audience.folders
    )


def as_code(text: str, request: str, nextcloud: str | None) -> str:
    """The text with each link as code, but for those in the request and plain ones into this Nextcloud.

    A link from a file is not spared, because the choice among many would carry data too.
    """
    given = {word.rstrip(_END) for word in request.split()}
    own = re.compile(rf"{re.escape(nextcloud)}/[\w/.-]*(#\w+)?") if nextcloud else None

    def is_known(link: str) -> bool:
        link = link.rstrip(_END)
        return link in given or bool(own and own.fullmatch(link))

    def quote(piece: re.Match[str]) -> str:
        link = piece["destination"] or piece["bare"]
        if not link or (is_known(link) and not _ANY_SIGN.search(piece["label"] or "")):
            return piece[0]
        if piece["destination"]:
            label = re.sub(_ADDRESS, "", piece["label"], flags=re.IGNORECASE).strip()
            return f"{label} (`{link}`)" if label else f"`{link}`"
        address = link.rstrip(_END)
        return f"`{address}`{link[len(address) :]}"

    def break_syntax(sign: re.Match[str]) -> str:
        link = sign["destination"]
        is_harmless = link is not None and (is_known(link) or not re.search(r"[:/&\\%]|^<", link))
        return sign[0] if is_harmless else sign[0] + _JOINER

    text = _DISGUISED.sub(break_syntax, _PIECE.sub(quote, text))
    return _FETCHED.sub(lambda link: link[0] if is_known(link[0]) else _JOINER + link[0], text)
