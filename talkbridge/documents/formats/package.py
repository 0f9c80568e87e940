"""Looks into the archive of an Office or OpenDocument file, for what anydoc passes over in silence."""

import io
import itertools
import re
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from talkbridge.documents.document import DocumentPart
from talkbridge.language import Message, english

SLIDE_MARK = f"slide{secrets.token_hex(8)}n"

_PPTX_MARK = (
    '<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"><txBody>'
    '<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"><r><t>{}</t></r></p></txBody></sp>'
)
_ODP_MARK = (
    '<draw:frame presentation:class="title"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'
)
_PICTURES = r"(?i)(word|xl|ppt)/(media|embeddings)/.+|(Pictures|media)/.+|Object \d+/content\.xml"
_ODT_MARGINS = ("header", "footer", "header-first", "footer-first", "header-left", "footer-left")
_TEXTS = (
    r"(content|word/(document|header|footer|footnotes|endnotes|comments)\d*"
    r"|xl/(sharedStrings|comments\d*|worksheets/[^/]+)|ppt/(slides|notesSlides|comments)/[^/]+)\.xml"
)
_CHARTS = r"(word|ppt)/charts/chart\d*\.xml"
_DATES = re.compile(rb"formatCode>[^<]*(?:yy|mmm|d/m|m/d|d\\?\.m)")
_SHEETS = r"xl/(workbook|worksheets/[^/]+)\.xml"
_HIDDEN = re.compile(
    rb'<(?:\w+:)?(?:(?:row|col) [^>]*hidden="(?:1|true)"|sheet [^>]*state="(?:veryH|h)idden")'
)
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[ >][^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class OfficePackage:
    """The files in a document's archive."""

    def __init__(self, content: bytes, kind: str) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._kind = kind

    @property
    def is_encrypted(self) -> bool:
        return any(entry.flag_bits & 1 for entry in self._archive.infolist())

    def first_sheet(self) -> str | None:
        """The name of the only sheet that has cells. None if several have."""
        if self._kind == "ods":
            names = [_attribute(one, "name") for one in self._elements(r"content\.xml", "table")]
        else:
            names = [one.get("name") for one in self._elements(r"xl/workbook\.xml", "sheet")]
        return names[0] if len(names) == 1 else None

    def with_slides_marked(self) -> bytes:
        """The archive with `SLIDE_MARK` and a number as each slide's first text. anydoc numbers none."""
        numbers = self.slide_numbers
        with zipfile.ZipFile(marked := io.BytesIO(), "w") as archive:
            for name in self._names(r".*\.(xml|rels)|mimetype"):
                content = self._read(name)
                if name in numbers:
                    mark = _PPTX_MARK.format(f"{SLIDE_MARK}{numbers[name]}").encode()
                    content = re.sub(rb"<(\w+:)?spTree\b[^>]*(?<!/)>", rb"\g<0>" + mark, content, count=1)
                elif name == "content.xml":
                    content = _with_pages_marked(content)
                archive.writestr(name, content)
        return marked.getvalue()

    def side_texts(self) -> Iterator[DocumentPart]:
        """Comments, and the headers and footers of pages. A letter has its sender and bank there."""
        margins = [
            *self._elements(r"word/(header|footer)\d*\.xml", "hdr", "ftr"),
            *self._elements(r"styles\.xml" if self._kind == "odt" else "", *_ODT_MARGINS),
        ]
        comments = [
            *self._elements(r"(word|xl|ppt)/(comments/)?\w*[cC]omments?[^/]*\.xml", "comment", "cm"),
            *self._elements(r"content\.xml", "annotation"),
        ]
        yield from _part(Message("document_label.margins"), map(_text, margins))
        yield from _part(Message("document_label.comments"), map(_comment, comments))

    def notes(self) -> Iterator[Message]:
        """What is in the file, and not in its text."""
        if pictures := len(
            self._names(r"(?i).*\.(jpe?g|png|gif|svg)" if self._kind == "epub" else _PICTURES)
        ):
            yield Message("document_note.pictures", count=pictures)
        sheets = [*map(self._read, self._names(_SHEETS))]
        if any(b"idden" in sheet and _HIDDEN.search(sheet) for sheet in sheets):
            yield Message("document_note.hidden_cells")
        if any(b"</f>" in sheet and _UNCALCULATED.search(sheet) for sheet in sheets):
            yield Message("document_note.uncalculated")
        if self._names(r"xl/drawings/drawing\d*\.xml"):
            yield Message("document_note.charts")
        if self._names(r"xl/workbook\.bin"):
            yield Message("document_note.older_format")
        if any(_DATES.search(self._read(name)) for name in self._names(_CHARTS)):
            yield Message("document_note.chart_dates")
        missing = self.slide_numbers.keys() - self._archive.namelist()
        if missing or not all(_is_well_formed(self._read(name)) for name in self._names(_TEXTS)):
            yield Message("document_note.damaged_parts")

    @cached_property
    def slide_numbers(self) -> dict[str, int]:
        """Each slide's number, by the name of its file."""
        links = self._elements(r"ppt/_rels/presentation\.xml\.rels", "Relationship")
        files = {one.get("Id"): one.get("Target", "").rpartition("slides/")[2] for one in links}
        slides = self._elements(r"ppt/presentation\.xml", "sldId")
        ids = [value for one in slides for key, value in one.items() if key.endswith("}id")]
        return {f"ppt/slides/{files.get(one)}": number for number, one in enumerate(ids, 1)}

    def _names(self, pattern: str) -> list[str]:
        return [name for name in self._archive.namelist() if re.fullmatch(pattern, name) and name[-1] != "/"]

    def _read(self, name: str) -> bytes:
        return self._archive.read(name)

    def _elements(self, files: str, *tags: str) -> Iterator[Element]:
        """The elements with one of these tags, in the files whose names match."""
        for content in map(self._read, self._names(files)):
            if not any(tag.encode() in content for tag in tags):
                continue
            with suppress(ElementTree.ParseError):  # `notes` tells of it
                yield from (one for one in ElementTree.fromstring(content).iter() if _tag(one) in tags)


def _is_well_formed(content: bytes) -> bool:
    try:
        expat.ParserCreate().Parse(content, True)
    except expat.ExpatError:
        return False
    return True


def _with_pages_marked(content: bytes) -> bytes:
    numbers = itertools.count(1)

    def marked(page: re.Match[bytes]) -> bytes:
        mark = _ODP_MARK.format(f"{SLIDE_MARK}{next(numbers)}").encode()
        return page[0] if page[0].endswith(b"/>") else page[0] + mark

    return re.sub(rb"<draw:page(?:[\s/][^>]*)?>", marked, content)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _attribute(element: Element, name: str) -> str | None:
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), None)


def _text(element: Element) -> str:
    """The words in an element, on one line."""

    def pieces(one: Element) -> Iterator[str]:
        if _tag(one) not in ("instrText", "delText", "Fallback", "date", "posOffset", "align", "binary-data"):
            yield one.text or ""
            for child in one:
                yield from pieces(child)
                yield child.tail or ""
            yield {"p": " ", "tab": " ", "br": " ", "s": " ", "line-break": " ", "creator": ": "}.get(
                _tag(one), ""
            )

    return " ".join("".join(pieces(element)).split())


def _comment(element: Element) -> str:
    """A comment's words, after its author or its cell."""
    said = _text(element)
    return said and ": ".join(filter(None, [_attribute(element, "author") or element.get("ref"), said]))


def _part(label: Message, texts: Iterable[str]) -> Iterator[DocumentPart]:
    if lines := [f"- {text}\n" for text in dict.fromkeys(texts) if text]:
        yield DocumentPart("".join([f"\n[{english(label)}]\n", *lines]), english(label))
