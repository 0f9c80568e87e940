"""Reads text, however it was encoded."""

import re
from itertools import islice

import chardet

from talkbridge.documents.document import Document
from talkbridge.documents.formats import Unreadable, markdown
from talkbridge.language import Message

_UNICODE = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-be",
    "utf-16-le",
    "utf-32",
    "utf-32-be",
    "utf-32-le",
)
_WINDOWS = {
    "cp1252": "",
    "cp1250": "bs cs hr hu pl ro sk sl sq",
    "cp1251": "be bg mk ru sr uk",
    "cp1253": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar fa",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "gb18030": "zh",
}
"""The encodings that Windows saves in, each with its languages. The first is for all others."""
_OTHERS = ("big5hkscs", "cp850", "cp866", "euc_jis_2004", "iso8859-2", "koi8-r", "koi8-u", "mac-roman")
_ENOUGH_WORDS = 10
_LEAST_CONFIDENCE = 0.03  # times the share of bytes outside ASCII, from which all of chardet's comes
_OUTSIDE_ASCII = re.compile(rb"[\x80-\xff][A-Za-z\x80-\xff]{0,5}")
_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}")
_TERMINAL_CODES = bytes.maketrans(b"\a\b", b"  ")
_LINE_END = re.compile(r"\r\n?")


def read(name: str, content: bytes, language: str, *, misnamed: bool = False) -> Document:
    """The file's text, with plain line ends. `misnamed` says that its name promises another format."""
    sample = content.replace(b"\x1b[", b"  ").translate(_TERMINAL_CODES)  # or a coloured log counts as binary
    is_telling = _is_telling(content)
    usual = next(
        (page for page, languages in _WINDOWS.items() if language[:2] in languages.split()), "cp1252"
    )
    likely = [*_UNICODE, "iso2022_jp_2", *([*_WINDOWS, *_OTHERS] if is_telling else [usual])]
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=likely, no_match_encoding=usual)
    if not found["encoding"]:
        raise Unreadable(_why_no_text(name, found["mime_type"] or "", misnamed=misnamed))
    share = 1 - len(content.decode("ascii", errors="ignore")) / len(content)
    is_wild_guess = is_telling and found["confidence"] < _LEAST_CONFIDENCE * share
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


def _is_telling(content: bytes) -> bool:
    """Whether enough is outside ASCII to guess from. A lone "Cost £" would fit any encoding."""
    words = {word[0] for word in islice(_OUTSIDE_ASCII.finditer(content), 10_000)}
    return len(words) >= _ENOUGH_WORDS or any(map(_ANOTHER_SCRIPT.search, words))


def _why_no_text(name: str, media_type: str, *, misnamed: bool) -> Message:
    if media_type.startswith("image/"):
        return Message("document.is_image", name=name)
    if media_type.startswith(("audio/", "video/")):
        return Message("document.is_recording", name=name)
    if misnamed:
        return Message("document.damaged", name=name)
    return Message("document.unknown_format", name=name)
