"""Shows text to an approver so that what they see is what it is."""

import json
import re

# What Markdown would hide or change: links, tags, emphasis, code, escapes and entities.
_MARKUP = re.compile(r"\][(\[]|[<*~`\\]|&#?\w+;|(?<![^\W_])_|_(?![^\W_])")


def show(value: object, *, spaces: bool = True) -> str:
    """A value on one line, with nothing in it invisible."""
    plain = r"\S+( \S+)*" if spaces else r'[^\s,()"]+'
    if isinstance(value, str) and value.isprintable() and re.fullmatch(plain, value):
        text = value
    else:
        text = json.dumps(value, ensure_ascii=False)
        text = "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
    return "`" + text.replace("`", r"\u0060") + "`" if _MARKUP.search(text) else text
