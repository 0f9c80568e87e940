"""Keeps an agent's text as text. Only what would have an effect in Talk or Snag is changed."""

import re
from collections.abc import Iterable

from talkbridge.talk.styles.conventions import JOINER, imitated_number, parse_command

LONGEST_MESSAGE = 32_000
NOT_A_PROPOSAL = "(Not a proposal) "

# Where Talk finds a mention: code is no exception, but an e-mail address is not one.
_MENTION = re.compile(r"""(?<![^\s@.'-])@(?=("[^"\n]{1,200}"|[A-Za-z0-9_@.'-]{1,200}))""")
_NUMBERED = re.compile(r"\d{1,6}:")
_MARGIN = 1000  # a cut makes new line starts and mentions, which need their own joiners


def may_mention(text: str) -> bool:
    """Whether `defuse_mentions` needs the room's members."""
    return _MENTION.search(text) is not None


def defuse_mentions(text: str, members: Iterable[str]) -> str:
    """Break each mention that would ping someone. `@decorator` pings nobody, so it stays as it is."""
    names = {"all", *(member.casefold() for member in members)}

    def defuse(mention: re.Match[str]) -> str:
        name = mention[1].strip('"').casefold()
        return f"@{JOINER}" if name in names or "/" in name else "@"  # a slash: a group, team or guest

    return _MENTION.sub(defuse, text)


def defuse_start(text: str) -> str:
    """Keep a message from being a slash command, a proposal, an outcome line or a decision."""
    start = text.lstrip()
    if imitated_number(start) is not None:  # a person has to be able to tell, as well as Snag
        return NOT_A_PROPOSAL + start
    command = parse_command(start)
    if start.startswith("/") or _NUMBERED.match(start) or (command and not command.phrase):
        return JOINER + start
    return text


def defuse_notices(text: str) -> str:
    """For a standalone message, each of whose lines Snag tests for a notice."""
    return "".join(_defuse_line(line) for line in text.splitlines(keepends=True))


def _defuse_line(line: str) -> str:
    if line.lstrip().startswith("Done:"):
        line = line.replace("Done:", f"{JOINER}Done:", 1)
    if line.rstrip().endswith("more done."):
        before, _, after = line.rpartition("more done.")
        line = f"{before}more done{JOINER}.{after}"
    return line


def split(text: str) -> list[str]:
    """Pieces that Talk will take, cut at a line or a word where there is one."""
    if len(text) <= LONGEST_MESSAGE:
        return [text]
    pieces, limit = [], LONGEST_MESSAGE - _MARGIN
    while len(text) > limit:
        cut = next((at + 1 for gap in "\n " if (at := text.rfind(gap, limit // 2, limit)) > 0), limit)
        pieces.append(text[:cut])
        text = text[cut:]
    return [piece for piece in [*pieces, text] if piece.strip()]
