"""Reads a PDF page by page, with what people have filled in and commented.

anydoc gives no page numbers, and refuses a whole file for one scanned page, so this uses PDFium.
"""

import ctypes
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import groupby, repeat
from typing import Any

import pypdfium2
from pypdfium2 import raw

from talkbridge.common.text import storable
from talkbridge.documents import limits
from talkbridge.documents.document import Document, DocumentPart
from talkbridge.documents.formats import Unreadable
from talkbridge.language import Message, english

_STAMP = 100  # characters: a scanner or a viewer may write this much over a scanned page
_OUTLINES = 10  # so many shapes on a page with no text are a drawing, or letters turned into curves
_DRAWN_WITH_TEXT = {raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_FREETEXT}
_NOT_COMMENTS = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_HYPHEN = re.compile("\2(.?)")  # PDFium's sign for one at the end of a line
_ALEF_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")  # PDFium reverses Arabic's ligature of the two
_CONTROL = re.compile("[\0-\b\v-\x1f]")


def read(name: str, content: bytes, limit: int) -> Document:
    """The pages' text. It stops at the page that takes it past `limit` characters."""
    try:
        file = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(Message("document.encrypted", name=name)) from None
        raise
    with closing(file):
        file.init_forms()
        return _read_pages(name, file, limit)


def _read_pages(name: str, file: Any, limit: int) -> Document:
    parts: list[DocumentPart] = []
    faults: defaultdict[str, list[int]] = defaultdict(list)
    headings, heading, length, total, number = _bookmarks(file), None, 0, len(file), 0
    while number < min(total, limits.MOST_PAGES) and length <= limit:
        try:
            text, fault = _page(file, number)
        except pypdfium2.PdfiumError:
            text, fault = "", "damaged_pages"
        heading = headings.get(number, heading)
        number += 1
        if fault:
            faults[fault].append(number)
        if text:
            parts.append(DocumentPart(text, heading, page=number))
            length += len(text)
    if not parts and "scanned_pages" in faults:
        raise Unreadable(Message("document.scan", name=name))
    if len(faults.get("damaged_pages", ())) == total:
        raise Unreadable(Message("document.damaged", name=name))
    notes = [_note(fault, pages) for fault, pages in faults.items()]
    if number < total:
        notes.append(Message("document_note.pages_cut", count=number, total=total))
    if file.get_formtype() in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND):
        notes.append(Message("document_note.xfa_form"))
    if names := [file.get_attachment(index).get_name() for index in range(file.count_attachments())]:
        notes.append(Message("document_note.attached_files", names=names))
    return Document(parts, notes)


def _page(file: Any, index: int) -> tuple[str, str | None]:
    """A page's text, and the key of a note on what is missing from it."""
    page = file[index]
    kinds, fields, comments = set(), [], []
    for annotation in _annotations(page):
        kinds.add(kind := raw.FPDFAnnot_GetSubtype(annotation))
        if kind == raw.FPDF_ANNOT_WIDGET:
            fields.append(_field(file.formenv, annotation))
        elif kind not in _NOT_COMMENTS:
            comments.append(_comment(annotation))
    if kinds & _DRAWN_WITH_TEXT:  # what they show becomes a part of the page, once that is loaded again
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page.close()
        page = file[index]
    with closing(page):
        printed, is_garbled = _printed(page)
        drawn = [*_drawn(page, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject)]
        pictures = [one for kind, one in drawn if kind == raw.FPDF_PAGEOBJ_IMAGE]
        is_covered = sum(map(_area, pictures)) > page.get_width() * page.get_height() / 2
    listed = (
        _listed(Message("document_label.fields"), fields),
        _listed(Message("document_label.comments"), comments),
    )
    text = "\n\n".join(filter(None, [printed, *listed]))
    if (is_covered and len(printed) < _STAMP) or (not printed and (pictures or len(drawn) > _OUTLINES)):
        return text, "scanned_pages"
    if is_garbled:
        return text, "garbled_pages"
    return text, "pictures_on_pages" if pictures else None


def _printed(page: Any) -> tuple[str, bool]:
    """The text that a page shows, and whether a font fails to say which letter one of its shapes is."""
    with closing(page.get_textpage()) as letters:
        places = range(letters.count_chars())
        # One by one, since in PDFium's whole text a letter that it cannot decode looks like a hyphen.
        text = "".join(map(chr, map(raw.FPDFText_GetUnicode, repeat(letters.raw), places)))

        def in_order(pair: re.Match[str]) -> str:
            is_one_shape = letters.get_charbox(pair.start()) == letters.get_charbox(pair.start() + 1)
            return pair[0][::-1] if is_one_shape else pair[0]

        text = storable(_ALEF_LAM.sub(in_order, text))
        is_unmapped = 1 in map(raw.FPDFText_HasUnicodeMapError, repeat(letters.raw), places)
    text = _HYPHEN.sub(lambda match: match[1] if match[1].islower() else f"-{match[1]}", text)
    text = _CONTROL.sub("\ufffd", text.replace("\r\n", "\n")).strip()
    return text, is_unmapped or "\ufffd" in text


def _drawn(holder: Any, count: Callable[..., int], get: Callable[..., Any]) -> Iterator[tuple[int, Any]]:
    """Each text, line and picture on a page or in a group, after its kind."""
    for index in range(count(holder)):
        kind = raw.FPDFPageObj_GetType(one := get(holder, index))
        if kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _drawn(one, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject)
        else:
            yield kind, one


def _area(picture: Any) -> float:
    left, bottom, right, top = edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(picture, *edges)
    return (right.value - left.value) * (top.value - bottom.value)


def _annotations(page: Any) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            yield annotation
            raw.FPDFPage_CloseAnnot(annotation)


def _field(form: Any, widget: Any) -> str:
    """The name and value of a form's field. Empty for a button."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    if kind < 0:  # the file does not list it among its form's fields
        label = _words(raw.FPDFAnnot_GetStringValue, widget, b"T")
        return label and f"{label}: {_words(raw.FPDFAnnot_GetStringValue, widget, b'V')}"
    label = _words(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    label = label or _words(raw.FPDFAnnot_GetFormFieldName, form, widget)
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return f"{label}: {'[x]' if raw.FPDFAnnot_HasKey(widget, b'V') else '[ ]'}"
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        box = "[x]" if raw.FPDFAnnot_IsChecked(form, widget) else "[ ]"
        choice = _words(raw.FPDFAnnot_GetFormFieldExportValue, form, widget)
        return f"{label}: {box} {choice if kind == raw.FPDF_FORMFIELD_RADIOBUTTON else ''}"
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = [one for one in options if raw.FPDFAnnot_IsOptionSelected(form, widget, one)]
    value = ", ".join(_words(raw.FPDFAnnot_GetOptionLabel, form, widget, one) for one in chosen)
    return f"{label}: {value or _words(raw.FPDFAnnot_GetFormFieldValue, form, widget)}"


def _comment(annotation: Any) -> str:
    """A comment after its author. Empty if it has no words, as a mere highlight has not."""
    author, said = (_words(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents"))
    return said and ": ".join(filter(None, [author, said]))


def _words(get: Callable[..., int], *arguments: object) -> str:
    """The text that one of PDFium's functions writes to a buffer, on one line."""
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (ctypes.c_ushort * (size // 2))(), size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", errors="replace").split())


def _listed(label: Message, entries: Sequence[str]) -> str:
    lines = [f"- {entry.strip()}" for entry in dict.fromkeys(entries) if entry]
    return "\n".join([f"[{english(label)}]", *lines]) if lines else ""


def _bookmarks(file: Any) -> dict[int, str]:
    """The title of the first bookmark on each page that has one, by the page's index."""
    bookmarks = reversed([*file.get_toc()])
    return {place.get_index(): one.get_title() for one in bookmarks if (place := one.get_dest())}


def _note(fault: str, numbers: Sequence[int]) -> Message:
    """The note for these pages, with a run of them as in "2-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    pages = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return Message(f"document_page_note.{fault}", count=len(numbers), pages=pages)
