"""Reads text, however it was encoded."""

import re

import chardet

from talkbridge.documents.document import Document
from talkbridge.documents.formats import Unreadable, markdown
from talkbridge.language import Message

# Among all that chardet knows, a table of numbers with a few accents fits a foreign encoding by chance.
_ALWAYS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *("cp1252", "cp1254", "cp1255", "cp1256", "cp949", "gb18030", "euc_jis_2004", "iso2022_jp_2"),
)
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp874", "cp932", "big5", "koi8-r", "mac-cyrillic")
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{5}")
_BY_LANGUAGE = {
    **dict.fromkeys(("bs", "cs", "hr", "hu", "pl", "ro", "sk", "sl", "sq"), "cp1250"),
    **dict.fromkeys(("et", "lt", "lv"), "cp1257"),
    "vi": "cp1258",
}
_LINE_END = re.compile(r"\r\n?")


def read(name: str, content: bytes, language: str, *, misnamed: bool = False) -> Document:
    """The file's text, with plain line ends. `misnamed` says that its name promises another format."""
    likely = [*_ALWAYS, _BY_LANGUAGE.get(language[:2], "cp1252")]
    likely += _OTHER_SCRIPTS if _NON_LATIN_WORD.search(content) else ()
    found = chardet.detect(content, max_bytes=len(content), include_encodings=likely)
    encoding = found["encoding"] or "utf-8"  # chardet names none for a log that is full of colour codes
    text = _LINE_END.sub("\n", content.decode(encoding, errors="replace"))
    if not found["encoding"] and ("\0" in text or "\ufffd" in text):
        raise Unreadable(_why_no_text(name, found["mime_type"] or "", misnamed=misnamed))
    is_assumed = not text.isascii() and not encoding.lower().startswith("utf")
    notes = [Message("document_note.encoding", encoding=encoding)] if is_assumed else []
    return Document(markdown.parts(text, headings=name.lower().endswith((".md", ".markdown"))), notes)


def _why_no_text(name: str, media_type: str, *, misnamed: bool) -> Message:
    if media_type.startswith("image/"):
        return Message("document.is_image", name=name)
    if media_type.startswith(("audio/", "video/")):
        return Message("document.is_recording", name=name)
    if misnamed:
        return Message("document.damaged", name=name)
    return Message("document.unknown_format", name=name)
