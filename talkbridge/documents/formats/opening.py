"""Chooses how to open a file, and words the answer for `DocumentReader`."""

import io
import json
import re
import zipfile
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

import anydoc

from talkbridge.documents import limits
from talkbridge.documents.document import Document
from talkbridge.documents.formats import Unreadable, images, office, pdf, plain
from talkbridge.language import Message, english
from talkbridge.language.message import to_json

_SURROGATE = re.compile("[\ud800-\udfff]")
_SAMPLE = (
    '<document-content xmlns="urn:oasis:names:tc:opendocument:xmlns:office:1.0"><body><text>'
    '<h xmlns="urn:oasis:names:tc:opendocument:xmlns:text:1.0">Sample</h></text></body></document-content>'
)
_OLE = bytes.fromhex("d0cf11e0a1b11ae1")  # how the older Office formats start, and any encrypted Office file


def warm_up() -> None:
    """Read some samples, so that no fork has to load the same tables and compile the same patterns again."""
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as sample:
        sample.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        sample.writestr("content.xml", _SAMPLE)
    for content in (archive.getvalue(), b"text", "Grüße".encode(), "Grüße".encode("cp1252")):
        answer(b'["sample", 100, "en"]\n' + content)
    english(Message("document_label.comments"))


def answer(request: bytes) -> bytes:
    """One line of JSON, and then an image's bytes if one was asked for."""
    head, _, content = request.partition(b"\n")
    name, limit, language = json.loads(head)
    try:
        if not content:
            raise Unreadable(Message("document.empty", name=name))
        if limit is None:
            image, media_type = images.fit(name, content)
            return _line(media_type=media_type) + image
        document = read(name, content, limit, language)
        return _line(document={"parts": [*map(asdict, document.parts)], "notes": to_json(document.notes)})
    except Unreadable as unreadable:
        reason = unreadable.reason
    except MemoryError:
        reason = Message("document.too_complex", name=name, megabytes=limits.MEMORY_MB)
    except BaseException:  # a damaged file can raise anything, and a panic in Rust is no `Exception`
        reason = Message("document.damaged", name=name)
    return _line(refusal=to_json(reason))


def read(name: str, content: bytes, limit: int, language: str) -> Document:
    """The first `limit` characters of a file. Its content says what it is, and its name only in doubt."""
    office.check_size(name, content)
    found = anydoc.format_from_bytes(content)
    named = anydoc.format_from_extension(PurePosixPath(name).suffix)
    if not found and named and content.startswith((_OLE, office.ZIP)) and named not in ("csv", "pdf"):
        found = named
    if found == "pdf" and named != "pdf" and not content.startswith(b"%PDF"):  # a text that speaks of PDFs
        found = None
    if found == "pdf":
        document = pdf.read(name, content, limit)
    elif found:
        document = office.read(name, content, found)
    else:
        # Many programs export HTML or tab-separated text, and call it .xls or .doc.
        return plain.read(name, content, language, misnamed=named not in (None, "csv")).cut(limit)
    if not any(part.text.strip() for part in document.parts):
        raise Unreadable(
            Message("document.no_text", name=name, notes=Message("joined.spaces", parts=document.notes))
        )
    return document.cut(limit)


def _line(**fields: Any) -> bytes:
    return _SURROGATE.sub("\ufffd", json.dumps(fields, ensure_ascii=False)).encode() + b"\n"
