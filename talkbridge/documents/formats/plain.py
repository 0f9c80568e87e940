"""Reads text, however it was encoded."""

import re

import chardet

from talkbridge.documents.document import Document
from talkbridge.documents.formats import Unreadable, markdown
from talkbridge.language import Message

_LINE_END = re.compile(r"\r\n?")


def read(name: str, content: bytes, *, misnamed: bool = False) -> Document:
    """The file's text, with plain line ends. `misnamed` says that its name promises another format."""
    found = chardet.detect(content, max_bytes=len(content), prefer_superset=True)
    encoding, kind = found["encoding"], (found["mime_type"] or "").partition("/")[0]
    if not encoding:
        if kind == "image":
            raise Unreadable(Message("document.is_image", name=name))
        if kind in ("audio", "video"):
            raise Unreadable(Message("document.is_recording", name=name))
        if misnamed:
            raise Unreadable(Message("document.damaged", name=name))
        raise Unreadable(Message("document.unknown_format", name=name))
    text = _LINE_END.sub("\n", content.decode(encoding, errors="replace"))
    notes = []
    if not text.isascii() and not encoding.lower().startswith("utf"):
        notes.append(Message("document_note.encoding", encoding=encoding))
    if lost := text.count("\ufffd"):
        notes.append(Message("document_note.undecodable", count=lost))
    return Document(markdown.parts(text, headings=name.lower().endswith((".md", ".markdown"))), notes)
