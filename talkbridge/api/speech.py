"""Text for the ear: no Markdown, addresses or code, and within the limits of what Snag says."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from talkbridge.common.text import one_line, sentence, shorten
from talkbridge.language import Message

CHUNK = 25  # words that Snag says in one go
ANSWER = 3 * CHUNK
STEP = 6

UNSPEAKABLE = Message("api_speech.unspeakable")

_LONGEST_INPUT = 10_000  # parsing shares the event loop with every room
_LONGEST_WORD = 200
_WIDEST_TABLE = 20

# HTML and link definitions are off, so that `<web-1>` and `[sda]: failing` stay text.
_WITHOUT_TABLES = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable("reference")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")
_URL = re.compile(r"(?:\b[a-z][a-z0-9+.-]{0,20}://|\bwww\.)\S*[^\s.,;:!?)]", re.IGNORECASE)
_HOST = re.compile(r"(?:[^/:]*://)?(?:[^/]*@)?(?:www\.)?(/.*|[^/?#]*).*", re.IGNORECASE)

# Agents put output as well as code in a block. Output is spoken.
_OUTPUT = ("text", "txt", "plain", "plaintext", "log", "output")
_CODE = re.compile(r"[{}\\]|\$[^\d]|;$|\w\(|\s--?[a-z]|\s=\s", re.MULTILINE)

# Signs that Markdown takes for its own at the start of a line, where the writer meant a word.
_QUOTE = re.compile(r"(?:^ *+(?:[-*+] ++)?>.*\n?)+", re.MULTILINE)
_COMPARISON = re.compile(r"^( *+(?:[-*+] ++)?)>(=?) *+(?=[-$€£]?\d)(?!\d+[.)] )", re.MULTILINE)
_COUNT = re.compile(r"^( *+(?:[-*+] ++)?)# (?=of )", re.MULTILINE)
_CHECKBOX = re.compile(r"^( *+[-*+] ++)\[([ xX])\] ", re.MULTILINE)

# What a reader of Markdown could drop, or take for a link.
_SYMBOLS = re.compile(r"://|(?<=\bwww)\.|[*<~\\]|\](?=[(\[])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])", re.I)
_SYMBOL_NAMES = {
    "://": "colon slash slash",
    ".": "dot",
    "*": "star",
    "<": "less-than",
    "~": "tilde",
    "\\": "backslash",
    "]": "close-bracket",
    "&": "ampersand",
    "_": "underscore",
}


def spoken(markdown: str, limit: int | None = ANSWER) -> str:
    """The text as sentences on one line. If it is over `limit` words, it is cut and ends in an ellipsis."""
    lines = [line for raw in _lines(markdown) if (line := one_line(raw))]
    if len(lines) == 1 and _is_only_a_link(lines[0]):
        return ""
    text = joined([line for raw in lines if (line := _URL.sub(_host, raw).strip())])
    return cut(text, limit) if limit else text


def joined(lines: Sequence[str]) -> str:
    """Plain lines on one line, with a pause after each."""
    return " ".join(lines if len(lines) == 1 else map(_ended, lines))


def cut(text: str, limit: int) -> str:
    words = [shorten(word, _LONGEST_WORD) for word in text.split()]
    return " ".join(words[:limit]).rstrip(".,;:…") + "…" if len(words) > limit else " ".join(words)


def share(texts: Sequence[str], limit: int = ANSWER) -> list[str]:
    """Cut the longest of these plain texts until all fit the limit together, so that each is heard."""
    lengths = [len(text.split()) for text in texts]
    longest = next(
        (most for most in range(limit, 1, -1) if sum(min(length, most) for length in lengths) <= limit), 1
    )
    return [cut(text, longest) for text in texts]


def step(text: str) -> str | None:
    """A step as Snag says it after "It's", or None for one that shows a path or code."""
    if re.search(r"[/\\`]", text):
        return None
    said = " ".join(spoken(text).split()[:STEP]).rstrip(".,;:…")
    return re.sub(r"^[A-Z](?=[a-z]+ing\b)", lambda first: first[0].lower(), said) or None


def spelled(text: str) -> str:
    """Exact text, with symbols named so that taking Markdown and links out of it loses nothing."""
    return one_line(_SYMBOLS.sub(lambda symbol: f" {_SYMBOL_NAMES[symbol[0]]} ", text.replace("`", "")))


def _lines(markdown: str) -> Iterator[str]:
    number, cells = "", None
    markdown = _signs_as_words(shorten(markdown, _LONGEST_INPUT))
    # Short rows are padded to the header's width, so a wide table takes seconds to parse.
    wide = any(line.count("|") > _WIDEST_TABLE for line in markdown.split("\n"))
    tokens = (_WITHOUT_TABLES if wide else _MARKDOWN).parse(markdown)
    for token in tokens:
        match token.type:
            case "list_item_open" if token.info:  # "12. That is the count." is a list too
                number += f"{token.info}. "
            case "list_item_close" if number:
                yield number
                number = ""
            case "code_block" | "fence" if _is_output(token, alone=len(tokens) == 1):
                yield from (number + token.content).split("\n")
                number = ""
            case "tr_open":
                cells = list[str]()
            case "tr_close":
                yield ", ".join(filter(None, cells or []))
                cells = None
            case "inline" if cells is not None:
                cells.append(_plain(token.children or []))
            case "inline":
                yield from (number + _plain(token.children or [])).split("\n")
                number = ""


def _signs_as_words(markdown: str) -> str:
    markdown = _COUNT.sub(r"\1number ", _QUOTE.sub(_comparisons, markdown))
    return _CHECKBOX.sub(lambda box: box[1] + ("not done: " if box[2] == " " else "done: "), markdown)


def _comparisons(quote: re.Match[str]) -> str:
    """Put the sign in a line such as "> 90% is used" into words, unless it is part of a quotation."""
    text, count = _COMPARISON.subn(
        lambda sign: sign[1] + ("at least " if sign[2] else "more than "), quote[0]
    )
    return text if count == len(quote[0].splitlines()) else quote[0]


def _is_output(block: Token, *, alone: bool) -> bool:
    """Whether a block is output to be spoken. Indentation alone never marks code."""
    if label := block.info.strip().lower():
        return label in _OUTPUT
    return block.type == "code_block" or not (alone or _CODE.search(block.content))


def _plain(tokens: Sequence[Token]) -> str:
    text, struck, closers = "", 0, list[str]()
    for token in tokens:
        match token.type:
            case "s_open" | "s_close":  # read aloud, struck-out words would say the opposite
                struck += token.nesting
            case _ if struck:
                pass
            case "text" | "code_inline":
                text += token.content
            case "image" if text:  # within a sentence, its description is one of the words
                text += _plain(token.children or [])
            case "softbreak" | "hardbreak":
                text += "\n"
            case "em_open" | "strong_open":  # inside a word it is no emphasis: 2*3*4 is not 234
                closers.append(token.markup if text[-1:].isalnum() else "")
                text += closers[-1]
            case "em_close" | "strong_close":
                text += closers.pop()
    return text


def _is_only_a_link(line: str) -> bool:
    rest, links = _URL.subn("", line)
    return links > 0 and not any(map(str.isalnum, rest))


def _host(link: re.Match[str]) -> str:
    """A link's host, which is said in its place, since the sentence may be about the link."""
    return _HOST.sub(r"\1", link[0], count=1)


def _ended(line: str) -> str:
    return line if line[-1] in ",;:" else sentence(line)
