"""A document's text, in parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from talkbridge.language import Message, english


@dataclass(frozen=True, slots=True)
class DocumentPart:
    """A stretch of text under one heading, on one page, sheet or slide."""

    text: str
    """It starts with the heading's own line, if it has one."""
    heading: str | None = None
    page: int | None = None
    sheet: str | None = None
    slide: int | None = None

    @property
    def place(self) -> Message | None:
        """Its page, sheet or slide, if the format has such."""
        if self.page:
            return Message("document_label.page", number=self.page)
        if self.slide:
            return Message("document_label.slide", number=self.slide)
        return Message("document_label.sheet", name=self.sheet) if self.sheet else None


@dataclass(frozen=True, slots=True)
class Document:
    """What was read of a file."""

    parts: Sequence[DocumentPart]
    notes: Sequence[Message] = ()
    """What could not be read, and what was assumed."""

    @property
    def text(self) -> str:
        """The whole text, with each place in square brackets before it, and the notes at the end."""
        places = [(place, [*parts]) for place, parts in groupby(self.parts, lambda part: part.place)]
        pieces: list[str] = []
        for place, parts in places:
            label = f"[{english(place)}]\n" if place and (len(places) > 1 or self.notes) else ""
            pieces.append(label + "".join(part.text for part in parts))
        pieces += [f"[{english(note)}]" for note in self.notes]
        return "\n\n".join(piece.strip("\n") for piece in pieces) if len(pieces) > 1 else "".join(pieces)

    def cut(self, limit: int) -> "Document":
        """Its first `limit` characters, with a note if there were more."""
        kept, left = [], limit
        for part in self.parts:
            if len(part.text) > left:
                kept += [replace(part, text=part.text[:left])] if left else []
                return Document(kept, [*self.notes, Message("document_note.cut", limit=limit)])
            kept.append(part)
            left -= len(part.text)
        return self
