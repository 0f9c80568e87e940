"""Keeps an agent's text as text. Only what would have an effect in Talk or Snag is changed."""

import re
from collections.abc import Iterable, Set

from talkbridge.common.text import words
from talkbridge.talk.styles import lookalikes
from talkbridge.talk.styles.phrases import read_decision

LONGEST_MESSAGE = 32_000
JOINER = "\u2060"  # invisible and never trimmed, so it breaks a pattern and leaves the reading alone

# Where Talk finds a mention. Up to Nextcloud 32 code is no exception. Later ones drop code first, which
# brings together what stood on either side of it. An `@` that follows a letter is never a mention.
_MENTION = re.compile(r"""(?<![^\s@.'`~-])@(?="|[@.'-]{0,64}+[A-Za-z0-9_`~])""")
_WHOLE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}+(?![A-Za-z0-9_.@'`~-])")
_PLAIN_CODE = re.compile(r"^```[^`]*+(?<=\n)```$|(?<!`)`[^`\n]++`(?!`)", re.MULTILINE)
_NUMBERED = re.compile(r"\d{1,6}:")
_LONGEST_DECISION = 8  # words
_MARGIN = 1000  # a cut makes new line starts and mentions, which need their own joiners

_MARKUP = re.compile(r"[\\`*\[\]<~|]|&(?=#?\w{1,32};)|(?<![^\W_])_|_(?![^\W_])|^[#>+=:-]|^\d{1,9}[.)](?!\S)")


def mentioned_names(text: str) -> set[str]:
    """The names that Talk would look up, where that is beyond doubt."""
    return {name[0] for at in _MENTION.finditer(text) if (name := _WHOLE_NAME.match(text, at.end()))}


def defuse_mentions(text: str, *, non_accounts: Set[str] = frozenset(), beside: Iterable[str] = ()) -> str:
    """Break each `@` that could be a mention. Talk makes one of any account, in the room or not.

    `non_accounts` are names that are no account. `beside` has the ids that the bridge itself mentions in the
    same message. Talk then replaces every spelling of those, even inside an e-mail address, and its own
    placeholders too.
    """
    sheltered = _code_starts(text)

    def defuse(at: re.Match[str]) -> str:
        name = _WHOLE_NAME.match(at.string, at.end())
        return "@" if at.start() in sheltered or (name and name[0] in non_accounts) else f"@{JOINER}"

    text = _MENTION.sub(defuse, text)
    for user in beside:
        for spelling in (f"@{user}", f'@"{user}"', "{mention-"):
            text = text.replace(spelling, spelling[0] + JOINER + spelling[1:])
    return text


def _code_starts(text: str) -> set[int]:
    """Where each code span's content starts, if there is only one way to pair the backticks."""
    if "~~~" in text or "`" in _PLAIN_CODE.sub("", text):
        return set()
    return {code.start() + 1 for code in _PLAIN_CODE.finditer(text)}


def escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is, but for the indentation, which would make it code."""
    lines = (line.lstrip(" \t") for line in re.split(r"\r\n?|\n", text))
    return "\n".join(_MARKUP.sub(lambda sign: rf"{sign[0][:-1]}\{sign[0][-1]}", line) for line in lines)


def defuse_start(text: str, disclaimer: str) -> str:
    """Keep a message from being a slash command, a proposal, an outcome line or a decision.

    `disclaimer` goes in front of a proposal's look-alike, because a person has to be able to tell too.
    """
    start = text.lstrip()
    if lookalikes.numbered(start) is not None:
        return f"{disclaimer} {start}"
    if start.startswith("/") or _NUMBERED.match(start) or _is_just_a_decision(start):
        return JOINER + start
    return text


def _is_just_a_decision(text: str) -> bool:
    phrase = read_decision(text) if len(words(text)) <= _LONGEST_DECISION else None
    return phrase is not None and not phrase.rest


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
