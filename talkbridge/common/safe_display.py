"""Displays an agent's text to an approver so that invisible or look-alike characters cannot mislead them."""

import json
import re
import unicodedata
from collections.abc import Iterator

import regex

from talkbridge.common.glyphs import INVISIBLE, ascii_twin
from talkbridge.common.text import FENCE, one_line

# What Markdown would hide or change: links, tags, emphasis, code, escapes and entities.
_MARKUP = re.compile(r"\][(\[]|[<*~`\\]|&#?\w+;|(?<![^\W_])_|_(?![^\W_])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_BREAKS_A_FILE = ("Cc", "Cs", "Zl", "Zp")  # controls, lone surrogates, and line breaks beyond ASCII
_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|[\\bfnrt])")

# Where an invisible character has a visible job.
_SHAPING = regex.compile(
    r"""
      (?<=\p{Extended_Pictographic}) [\ufe0e\ufe0f]
    | (?<=[0-9\#*]) \ufe0f (?=\u20e3)  # a keycap
    | (?<=\p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}]?) \u200d (?=\p{Extended_Pictographic})
    | (?<=\U0001f3f4) [\U000e0061-\U000e007a]{5} \U000e007f  # the flag of a region
    | (?<=[\p{Han}\p{Mongolian}]) (?<!\p{Variation_Selector}) \p{Variation_Selector}
    | (?<=[\p{Joining_Type=D}\p{Joining_Type=R}] \p{M}{0,3} | \p{ccc=Virama}) [\u200c\u200d]
    """,
    regex.VERBOSE,
)
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LATIN = regex.compile(r"\p{Latin}")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
_OTHER_ALPHABET = regex.compile(r"[[\p{Lu}\p{Ll}\p{Lisu}]--[\p{Latin}\p{Common}]]", regex.V1)
# Letters, digits and separators beyond those of European keyboards, and beyond what Japanese ones add.
_UNUSUAL = r"[[\p{L}\p{Nd}\p{Nl}\p{P}\p{Sm}]--[\p{Lm}\x00-\u017f\u2013\u2014\u30fb\uff01-\uff20]]"
_AMONG_ASCII = regex.compile(rf"(?<=[A-Za-z]){_UNUSUAL}++|(?<!{_UNUSUAL}){_UNUSUAL}++(?=[A-Za-z])", regex.V1)
_RESTYLED = regex.compile(r"\p{Decomposition_Type=Font}|(?<=[ij])\u0307")  # "i" has a dot already


def show(value: object, *, spaces: bool = True) -> str:
    """A value on one line. Invisible and look-alike characters are escaped, and Markdown is put in backticks.

    With `spaces=False`, a string that has a space, comma or bracket in it is quoted.
    """
    plain = r"\S+( \S+)*" if spaces else r'[^\s,()"]+'
    quoted = json.dumps(value, ensure_ascii=False)
    misleading = set() if quoted.isascii() else {*_hidden(quoted), *_disguised(_without_escapes(quoted))}
    if isinstance(value, str) and value.isprintable() and re.fullmatch(plain, value) and not misleading:
        text = value
    else:
        text = "".join(
            _escaped(char) if place in misleading or not char.isprintable() else char
            for place, char in enumerate(quoted)
        )
    script = None if text.isascii() else _script_posing_as_latin(_without_escapes(text))
    if script:
        text += f" (in {script} letters)"
    return "`" + text.replace("`", r"\u0060") + "`" if script or _MARKUP.search(text) else text


def visible(text: str) -> str:
    """Free text on one line, with direction controls and other invisible characters spelt out."""
    line = one_line(text)
    hidden = _hidden(line)
    return "".join(f"[U+{ord(char):04X}]" if place in hidden else char for place, char in enumerate(line))


def show_block(text: str) -> str:
    """Text of several lines as a code block that it cannot close, with invisible characters spelt out."""
    text = text.replace("\r\n", "\n").removesuffix("\n")
    hidden = _hidden(text) | {control.start() for control in _CONTROL.finditer(text)}
    shown = "".join(f"[U+{ord(char):04X}]" if place in hidden else char for place, char in enumerate(text))
    fence = max([FENCE, *(f"{run}`" for run in re.findall("`+", text))], key=len)
    return f"{fence}\n{shown}\n{fence}"


def spelt_out(line: str) -> str:
    """One line of a file with its spacing kept, and with invisible and look-alike characters spelt out."""
    odd = set() if line.isascii() else {*_hidden(line), *_disguised(line)}
    return "".join(
        f"[U+{ord(char):04X}]"
        if place in odd or (unicodedata.category(char) in _BREAKS_A_FILE and char != "\t")
        else char
        for place, char in enumerate(line)
    )


def _escaped(char: str) -> str:
    return rf"\u{ord(char):04x}" if char.isascii() else json.dumps(char)[1:-1]


def _without_escapes(text: str) -> str:
    """The text with each escape blanked out, so that its letters do not join the next word."""
    return _ESCAPE.sub(lambda escape: " " * len(escape[0]), text)


def _hidden(text: str) -> set[int]:
    """The positions of the invisible characters, except those that shape an emoji or a script's letters."""
    shaping = {place for match in _SHAPING.finditer(text) for place in range(*match.span())}
    return {match.start() for match in INVISIBLE.finditer(text)} - shaping


def _disguised(text: str) -> Iterator[int]:
    """The positions of characters that look like the letters around them, but are not."""
    yield from (match.start() for match in _RESTYLED.finditer(text))
    for word in _WORD.finditer(text):  # no language mixes these two in a word, so flag the rarer one
        latin, cyrillic = (list(script.finditer(text, *word.span())) for script in (_LATIN, _CYRILLIC))
        yield from (letter.start() for letter in min(cyrillic, latin, key=len))
    for run in _AMONG_ASCII.finditer(text):
        if all(map(_passes_for_ascii, run[0])) and not _CYRILLIC.search(run[0]):
            yield from range(*run.span())


def _script_posing_as_latin(text: str) -> str | None:
    """The name of the text's script, such as Cyrillic, if all its letters look Latin.

    None if the only such words are capitalised, since those are probably names.
    """
    letters = _OTHER_ALPHABET.findall(text)
    foreign = [word for word in _WORD.findall(text) if _OTHER_ALPHABET.search(word)]
    if all(len(word) > 1 and word.istitle() for word in foreign) or not all(map(ascii_twin, letters)):
        return None
    return unicodedata.name(letters[0]).split()[0].title()


def _passes_for_ascii(char: str) -> bool:
    """Whether the character looks like ASCII, ignoring any accent. An accented Latin letter does not."""
    base = unicodedata.normalize("NFD", char)
    return not (len(base) > 1 and _LATIN.match(char)) and bool(ascii_twin(char) or ascii_twin(base[0]))
