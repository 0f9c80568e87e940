"""Reads text, however it was encoded."""

import re

import chardet

from talkbridge.documents.document import Document
from talkbridge.documents.formats import Unreadable, markdown
from talkbridge.language import Message

# What editors and spreadsheets save as. Each further candidate makes a wrong guess at a short file likelier.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *(f"cp{page}" for page in (850, 866, 874, 932, 949, *range(1250, 1259))),
    *("big5hkscs", "euc_jis_2004", "gb18030", "iso2022_jp_2", "iso8859-2", "koi8-r", "koi8-u", "mac-roman"),
)
# chardet's confidence comes only from the bytes outside ASCII, so this is multiplied by their share.
_LEAST_CONFIDENCE = 0.03
_TERMINAL_CODES = bytes.maketrans(b"\a\b", b"  ")
_LINE_END = re.compile(r"\r\n?")


def read(name: str, content: bytes, *, misnamed: bool = False) -> Document:
    """The file's text, with plain line ends. `misnamed` says that its name promises another format."""
    sample = content.replace(b"\x1b[", b"  ").translate(_TERMINAL_CODES)  # or a coloured log counts as binary
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
    if not found["encoding"]:
        raise Unreadable(_why_no_text(name, found["mime_type"] or "", misnamed=misnamed))
    share = 1 - len(content.decode("ascii", errors="ignore")) / len(content)
    is_wild_guess = found["confidence"] < _LEAST_CONFIDENCE * share
    encoding = "utf-8" if is_wild_guess else found["encoding"]  # a marked gap is better than a wrong letter
    text = _LINE_END.sub("\n", content.decode(encoding, errors="replace"))
    notes = []
    if not text.isascii() and not encoding.lower().startswith("utf"):
        notes.append(Message("document_note.encoding", encoding=encoding))
    if lost := text.count("\ufffd"):
        if lost > len(text) / 3:
            raise Unreadable(Message("document.unknown_encoding", name=name))
        notes.append(Message("document_note.undecodable", count=lost))
    return Document(markdown.parts(text, headings=name.lower().endswith((".md", ".markdown"))), notes)


def _why_no_text(name: str, media_type: str, *, misnamed: bool) -> Message:
    if media_type.startswith("image/"):
        return Message("document.is_image", name=name)
    if media_type.startswith(("audio/", "video/")):
        return Message("document.is_recording", name=name)
    if misnamed:
        return Message("document.damaged", name=name)
    return Message("document.unknown_format", name=name)
