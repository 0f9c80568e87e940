"""Reads Word, Excel, PowerPoint, OpenDocument, RTF and EPUB files through anydoc, and adds what it omits."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace

import anydoc

from talkbridge.documents import limits
from talkbridge.documents.document import Document, DocumentPart
from talkbridge.documents.formats import Unreadable, markdown
from talkbridge.documents.formats.package import SLIDE_MARK, OfficePackage
from talkbridge.language import Message

ZIP = b"PK\3\4"
"""How an archive starts."""


def check_size(name: str, content: bytes) -> None:
    """Refuse an archive that says it unpacks to too much. One that lies is stopped as it unpacks."""
    if not content.startswith(ZIP) or not zipfile.is_zipfile(io.BytesIO(content)):
        return
    entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if sum(entry.file_size for entry in entries) > limits.UNPACKED_MB * 10**6:
        raise Unreadable(Message("document.unpacks_too_large", name=name, megabytes=limits.UNPACKED_MB))


def read(name: str, content: bytes, kind: anydoc.Format) -> Document:
    if not content.startswith(ZIP):
        text = _markdown(name, content, kind)
        parts = _sheets(text, None) if kind == "xlsx" else markdown.parts(text)
        pictures = len(anydoc.to_document(content, kind).assets)
        notes = [Message("document_note.pictures", count=pictures)] if pictures else []
        return Document(parts, [*notes, Message("document_note.older_format")])
    package = OfficePackage(content, kind)
    if package.is_encrypted:
        raise Unreadable(Message("document.encrypted", name=name))
    if kind == "pptx" and not package.slide_numbers:
        parts = []
    elif kind in ("pptx", "odp"):
        parts = [*_slides(_markdown(name, package.with_slides_marked(), kind))]
    elif kind in ("xlsx", "ods"):
        parts = _sheets(_markdown(name, content, kind), package.first_sheet())
    else:
        parts = markdown.parts(_markdown(name, content, kind))
    return Document([*parts, *package.side_texts()], [*package.notes()])


def _markdown(name: str, content: bytes, kind: anydoc.Format) -> str:
    try:
        return anydoc.to_markdown_bytes(content, kind, ocr="reject")
    except anydoc.EncryptedError:
        raise Unreadable(Message("document.encrypted", name=name)) from None
    except anydoc.ResourceLimitError as error:
        if error.limit == "max_xml_depth":
            raise
        raise Unreadable(Message("document.too_many_cells", name=name, limit=limits.MOST_CELLS)) from None


def _sheets(text: str, only_sheet: str | None) -> list[DocumentPart]:
    """The text by sheet. anydoc heads each sheet with its name, unless there is only one."""
    return [
        replace(part, text=part.text.partition("\n")[2].lstrip("\n"), sheet=part.heading)
        if part.heading
        else replace(part, sheet=only_sheet)
        for part in markdown.parts(text)
    ]


def _slides(text: str) -> Iterator[DocumentPart]:
    before, *slides = re.split(rf"(?m)^.*{SLIDE_MARK}(\d+).*\n*", text)
    yield from markdown.parts(before)
    for number, slide in zip(slides[::2], slides[1::2], strict=True):
        yield from markdown.parts(slide, slide=int(number))
