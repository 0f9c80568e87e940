"""Reads a PDF page by page, with what people have filled in and commented.

anydoc gives no page numbers, and refuses a whole file for one scanned page, so this uses pypdf.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import pypdf

from talkbridge.documents import limits
from talkbridge.documents.document import Document, DocumentPart
from talkbridge.documents.formats import Unreadable
from talkbridge.language import Message, english

_STAMP = 100  # characters: a scanner or a viewer may write this much over a scanned page
_DEEPEST = 20  # levels of fields, or of drawings within drawings
_PUSH_BUTTON = 1 << 16
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": "\ufffd"})


def read(name: str, content: bytes, limit: int) -> Document:
    """The pages' text. It stops at the page that takes it past `limit` characters."""
    reader = pypdf.PdfReader(io.BytesIO(content))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable(Message("document.encrypted", name=name))
    parts: list[DocumentPart] = []
    faults: defaultdict[str, list[int]] = defaultdict(list)
    headings, heading, length, total, number = _bookmarks(reader), None, 0, len(reader.pages), 0
    while number < min(total, limits.MOST_PAGES) and length <= limit:
        text, fault = _page(reader, number)
        heading = headings.get(number, heading)
        number += 1
        if fault:
            faults[fault].append(number)
        if text:
            parts.append(DocumentPart(text, heading, page=number))
            length += len(text)
    if not parts and "scanned_pages" in faults:
        raise Unreadable(Message("document.scan", name=name))
    if not total or len(faults.get("damaged_pages", ())) == total:
        raise Unreadable(Message("document.damaged", name=name))
    notes = [_note(fault, pages) for fault, pages in faults.items()]
    if number < total:
        notes.append(Message("document_note.pages_cut", count=number, total=total))
    return Document(parts, [*notes, *_other_content(reader)])


def _page(reader: pypdf.PdfReader, index: int) -> tuple[str, str | None]:
    """A page's text, and the key of a note on what is missing from it."""
    try:
        page = reader.pages[index]
        printed = page.extract_text().translate(_LIGATURES).strip()
        annotations = [one.get_object() for one in page.annotations or ()]
        annotations = [one for one in annotations if isinstance(one, dict)]
        fields = _listed(Message("document_label.fields"), [*map(_field, annotations)])
        comments = _listed(Message("document_label.comments"), [*map(_comment, annotations)])
        text = "\n\n".join(filter(None, [printed, fields, comments]))
        has_pictures = any(one.get("/Subtype") == "/Image" for one in _resources(page, "/XObject"))
        is_drawn = not printed and len(_drawing(page)) > _STAMP
    except MemoryError:
        raise
    except Exception:  # a damaged page can raise anything
        return "", "damaged_pages"
    if not printed and (has_pictures or is_drawn):
        return text, "scanned_pages"
    if "\ufffd" in printed:
        return text, "garbled_pages"
    return text, "pictures_on_pages" if has_pictures else None


def _drawing(page: pypdf.PageObject) -> bytes:
    contents = page.get_contents()
    return b"" if contents is None else contents.get_data()


def _resources(holder: Any, kind: str, depth: int = 0) -> Iterator[Any]:
    """The fonts or the pictures of a page, with those of the drawings that it includes."""
    resources = _entry(holder, "/Resources") or {}
    yield from (one.get_object() for one in (_entry(resources, kind) or {}).values())
    for included in (_entry(resources, "/XObject") or {}).values() if depth < 2 else ():
        yield from _resources(included.get_object(), kind, depth + 1)


def _entry(holder: Any, key: str) -> Any:
    """A dictionary's entry, or None. It follows a reference, which `get` does not."""
    found = holder[key] if isinstance(holder, dict) and key in holder else None
    return None if isinstance(found, pypdf.generic.NullObject) else found


def _field(annotation: Any) -> str:
    """The name and value of a form's field. Empty if the annotation is something else."""
    if _entry(annotation, "/Subtype") != "/Widget":
        return ""
    lineage = [annotation]
    while (parent := _entry(lineage[-1], "/Parent")) and len(lineage) < _DEEPEST:
        lineage.append(parent)

    def inherited(key: str) -> Any:
        return next((found for one in lineage if (found := _entry(one, key)) is not None), None)

    if (inherited("/Ff") or 0) & _PUSH_BUTTON:
        return ""
    label, value = inherited("/TU") or inherited("/T") or "", inherited("/V")
    if inherited("/FT") == "/Sig":
        return f"{label}: {'[x]' if value else '[ ]'} {_entry(value, '/Name') or ''}"
    if inherited("/FT") == "/Btn":
        state = _words(value or _entry(annotation, "/AS") or "Off")
        return f"{label}: {'[ ]' if state == 'Off' else f'[x] {state}'}"
    options = [one.get_object() for one in inherited("/Opt") or ()]
    shown = {_words(one[0]): _words(one[-1]) for one in options if isinstance(one, list) and one}
    values = [_words(one) for one in (value if isinstance(value, list) else [value])]
    return f"{label}: {', '.join(shown.get(one, one) for one in values)}"


def _comment(annotation: Any) -> str:
    """A comment with its author. Empty if the annotation is something else."""
    said = _words(_entry(annotation, "/Contents"))
    if not said or _entry(annotation, "/Subtype") in ("/Widget", "/Link", "/Popup"):
        return ""
    return ": ".join(filter(None, [_words(_entry(annotation, "/T")), said]))


def _words(value: Any) -> str:
    value = value.get_object() if isinstance(value, pypdf.generic.PdfObject) else value
    if isinstance(value, pypdf.generic.StreamObject):
        value = pypdf.generic.create_string_object(value.get_data())
    if isinstance(value, pypdf.generic.NameObject):
        return str(value[1:])
    return " ".join(str(value or "").split())


def _listed(label: Message, entries: Sequence[str]) -> str:
    lines = [f"- {entry.strip()}" for entry in dict.fromkeys(entries) if entry]
    return "\n".join([f"[{english(label)}]", *lines]) if lines else ""


def _bookmarks(reader: pypdf.PdfReader) -> dict[int | None, str]:
    """The title of the first bookmark on each page that has one, by the page's index."""

    def flat(items: Sequence[Any]) -> Iterator[Any]:
        for item in items:
            yield from flat(item) if isinstance(item, list) else [item]

    with suppress(Exception):  # the text is whole without them
        bookmarks = reversed([*flat(reader.outline)])
        return {reader.get_destination_page_number(one): _words(one.title) for one in bookmarks}
    return {}


def _other_content(reader: pypdf.PdfReader) -> Iterator[Message]:
    if _entry(_entry(reader.root_object, "/AcroForm"), "/XFA"):
        yield Message("document_note.xfa_form")
    with suppress(Exception):
        if names := [*reader.attachments]:
            yield Message("document_note.attached_files", names=[*map(str, names)])


def _note(fault: str, numbers: Sequence[int]) -> Message:
    """The note for these pages, with a run of them as in "2-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    pages = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return Message(f"document_page_note.{fault}", count=len(numbers), pages=pages)
