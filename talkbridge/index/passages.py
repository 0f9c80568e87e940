"""Cuts a document into passages that are short enough to rank, and to show a model several of."""

import re
from collections.abc import Iterator
from dataclasses import replace

from talkbridge.common.text import one_line, shorten, storable
from talkbridge.documents.document import Document, DocumentPart

LONGEST_PASSAGE = 1200  # characters

_LONGEST_LABEL = 200
# From the best place for a cut to the worst: a paragraph's end, a sentence's, a line's and a word's.
_BREAKS = [re.compile(each) for each in (r"\n\s*\n", r"[.!?]\s|[\u3002\uff01\uff1f\u0964]", r"\n", r"\s")]
_TABLE_HEAD = re.compile(r"^\|.{0,300}\n\|[-:| ]{1,300}\n", re.MULTILINE)


def passages_of(document: Document) -> list[DocumentPart]:
    """The document's passages, each with its heading and its page, sheet or slide.

    A heading with nothing under it joins the next.
    """
    passages: list[DocumentPart] = []
    carried = ""
    for part in document.parts:
        text = storable(part.text).strip()
        if part.heading and text.lstrip("# ") == part.heading and part is not document.parts[-1]:
            carried += f"{text}\n"
            continue
        labelled = replace(part, heading=_label(part.heading), sheet=_label(part.sheet))
        passages += [replace(labelled, text=piece) for piece in _pieces(carried + text) if piece]
        carried = ""
    return passages


def _label(text: str | None) -> str | None:
    return text and shorten(one_line(storable(text)), _LONGEST_LABEL)


def _pieces(text: str) -> Iterator[str]:
    """The text in pieces. One that begins inside a table repeats the table's head."""
    start, head = 0, ""
    while start < len(text):
        end = _end(text, start)
        yield ((head if text.startswith("|", start) else "") + text[start:end]).strip()
        head = [head, *_TABLE_HEAD.findall(text, start, end)][-1]
        start = end


def _end(text: str, start: int) -> int:
    latest = start + LONGEST_PASSAGE
    if latest >= len(text):
        return len(text)
    earliest = start + LONGEST_PASSAGE // 2
    if row := text.rfind("|\n", earliest, latest) + 1:
        return row + 1
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
