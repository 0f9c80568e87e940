"""What is read of each format, what is named as unread, and what is refused."""

import io
import json
import struct

import pypdf
import pytest

from talkbridge.documents import limits
from talkbridge.documents.formats import opening
from talkbridge.language import english
from talkbridge.language.message import from_json
from tests.support.files import (
    EXCEL,
    SCAN,
    WORD,
    archive,
    docx,
    image,
    opendocument,
    paragraph,
    pdf,
    pptx,
    row,
    xlsx,
)
from tests.support.saying import saying

TABLE = "Name;Ort\nMüller;Köln\nSchäfer;Düsseldorf\n"
JAPANESE = "名前,住所\n山田太郎,東京都千代田区\n"
ODS = "<table:table table:name='Costs'><table:table-row><table:table-cell><text:p>42</text:p></table:table-cell></table:table-row></table:table>"  # noqa: E501
ODP = "<draw:page><draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame></draw:page>"


def read(content, name="file", limit=10_000, language="en"):
    return opening.read(name, content, limit, language)


def short(value):
    return value if isinstance(value, str) and value.isprintable() and len(value) < 30 else ""


@pytest.mark.parametrize(
    ("text", "encoding", "is_assumed"),
    [
        *((TABLE, one, False) for one in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        (TABLE, "cp1252", True),
        ("Müller;Köln", "cp1252", True),
        ("## können\n\nkönnen\n\näöüß\n", "cp1252", True),
        ("Preis;5 €\n", "cp1252", True),
        ("1;2;4.5\n" * 30_000 + "Müller;5 €\n", "cp1252", True),
        (JAPANESE, "cp932", True),
        ("Иванов;Москва\n", "cp1251", True),
        ("PK;Name\n1;BMW\n", "ascii", False),
        ("It starts with %PDF-1.7\n", "ascii", False),
        ("\x1b[31mfailed\x1b[0m\n", "ascii", False),
    ],
    ids=short,
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_text_is_read_as_it_was_saved(text, encoding, is_assumed, line_end):
    document = read(text.replace("\n", line_end).encode(encoding), "a.csv", 10**6)
    assert [part.text for part in document.parts] == [text]
    assert [note.reason for note in document.notes] == ["document_note.encoding"] * is_assumed


@pytest.mark.parametrize(
    ("heading", "encoding", "language"),
    [
        *((one, "cp1252", "en") for one in ("Cost £", "Area m²", "Année;Coût", "Año;Señor", "1\xa0234,50 €")),
        ("Łódź;Kraków", "cp1250", "pl"),
        ("Şişli;İstanbul", "cp1254", "tr"),
    ],
)
def test_a_table_of_numbers_is_read_as_the_readers_windows_would_save_it(heading, encoding, language):
    text = heading + "\n1;2;4,50" * 30
    assert read(text.encode(encoding), language=language).parts[0].text == text


@pytest.mark.parametrize(
    ("name", "content", "parts"),
    [
        ("a.pdf", pdf("one", "", "three"), [("one", None, 1), ("three", None, 3)]),
        ("locked.pdf", pdf("no printing", password=""), [("no printing", None, 1)]),
        (
            "a.docx",
            docx("Dear Ann", "# Costs", "42"),
            [("Dear Ann", None, None), ("# Costs\n\n42", "Costs", None)],
        ),
        ("misnamed.pdf", docx("hello"), [("hello", None, None)]),
        ("export.xls", b"a\tb\n1\t2", [("a\tb\n1\t2", None, None)]),
        ("a.pptx", pptx("one", "", "three"), [("one", None, 1), ("three", None, 3)]),
        (
            "a.odp",
            opendocument("presentation", ODP.format("one") + "<draw:page/>" + ODP.format("three")),
            [("one", None, 1), ("three", None, 3)],
        ),
        ("a.odt", opendocument("text", "<text:h>Costs</text:h>"), [("# Costs", "Costs", None)]),
        ("a.md", b"# A\n```\n# b\n```\n## C", [("# A\n```\n# b\n```", "A", None), ("## C", "C", None)]),
        ("a.sh", b"# a comment", [("# a comment", None, None)]),
    ],
    ids=short,
)
def test_each_part_has_its_heading_and_its_page_or_slide(name, content, parts):
    document = read(content, name)
    assert [(one.text.strip(), one.heading, one.page or one.slide) for one in document.parts] == parts
    assert not document.notes


@pytest.mark.parametrize(
    ("content", "sheets"),
    [
        (xlsx(Costs=row(42)), ["Costs"]),
        (xlsx(Costs=row(42), Q_2=row(42, 1)), ["Costs", "Q_2"]),
        (opendocument("spreadsheet", ODS), ["Costs"]),
    ],
    ids=short,
)
def test_a_sheet_has_its_name(content, sheets):
    assert [part.sheet for part in read(content).parts if "| 42 |" in part.text] == sheets


def field(kind, **entries):
    box = pypdf.generic.RectangleObject([0, 0, 50, 10])
    return {"/Subtype": "/Widget", "/FT": kind, "/Rect": box} | {f"/{k}": v for k, v in entries.items()}


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (pdf("Form", annotations=[field("/Tx", T="f1", TU="Surname", V="Müller")]), "- Surname: Müller"),
        (pdf("Form", annotations=[field("/Btn", T="agreed", V="/Off", AS="/Off")]), "- agreed: [ ]"),
        (pdf("Draft", annotations=[{"/Subtype": "/Text", "/T": "Ann", "/Contents": "No"}]), "- Ann: No"),
        (pdf(SCAN, annotations=[{"/Subtype": "/FreeText", "/Contents": "Paid"}]), "- Paid"),
        (docx("x", files={"word/footer1.xml": f"<w:ftr {WORD}>{paragraph('IBAN 1')}</w:ftr>"}), "- IBAN 1"),
        (
            docx(
                "x",
                files={
                    "word/comments.xml": f"<w:comment {WORD} w:author='Ann'>{paragraph('No')}</w:comment>"
                },
            ),
            "- Ann: No",
        ),
        (
            xlsx({"xl/comments1.xml": f"<comment {EXCEL} ref='B2'><t>net</t></comment>"}, A=row(1)),
            "- B2: net",
        ),
    ],
    ids=short,
)
def test_forms_comments_and_footers_are_read(content, line):
    assert line in read(content).text.splitlines()


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (pdf("cover", *[SCAN] * 9), saying("document_page_note.scanned_pages", pages=("2-10",))),
        (pdf(SCAN, "text", SCAN), saying("document_page_note.scanned_pages", pages=("1", "3"))),
        (pdf("di\\016cult"), saying("document_page_note.garbled_pages", pages=("1",))),
        (pdf("di\\000cult"), saying("document_page_note.garbled_pages", pages=("1",))),
        (docx("x", files={"word/media/image1.png": image("PNG")}), saying("document_note.pictures", count=1)),
        (
            docx("x", files={"word/charts/chart1.xml": "<formatCode>m/d/yy</formatCode>"}),
            saying("document_note.chart_dates"),
        ),
        (xlsx(A=row(1) + row(2, attributes='hidden="1"')), saying("document_note.hidden_cells")),
        (xlsx(A=row(1) + '<row><c r="A2"><f>A1</f><v/></c></row>'), saying("document_note.uncalculated")),
        (xlsx(A=row(1), B="<row><c"), saying("document_note.damaged_parts")),
        (pptx("one", None), saying("document_note.damaged_parts")),
        (rb"{\rtf1 hello}", saying("document_note.older_format")),
        (b"x" * 10_001, saying("document_note.cut", limit=10_000)),
    ],
    ids=short,
)
def test_what_is_not_read_is_named(content, note):
    assert [*map(english, read(content).notes)] == [note]


def test_a_long_pdf_is_read_only_as_far_as_it_is_wanted():
    document = read(pdf("one", "two", "three"), limit=5)
    assert [part.text for part in document.parts] == ["one", "tw"]
    assert saying("document_note.pages_cut", count=2, total=3) in map(english, document.notes)


def test_a_bookmark_is_the_heading_of_its_pages():
    writer = pypdf.PdfWriter(io.BytesIO(pdf("one", "two", "three")))
    writer.add_outline_item(title="Costs", page_number=1)
    writer.write(file := io.BytesIO())
    assert [part.heading for part in read(file.getvalue()).parts] == [None, "Costs", "Costs"]


def test_the_whole_text_has_the_places_and_the_notes_only_if_there_are_any():
    assert read(pdf("one")).text == "one"
    assert read(b"one\n").text == "one\n"
    one, three, note = read(pdf("one", SCAN, "three")).text.split("\n\n")
    assert (one, three) == ("[Page 1]\none", "[Page 3]\nthree")
    assert note.startswith("[Page 2 ")


def claiming_gigabytes():
    content = bytearray(docx("x"))
    struct.pack_into("<I", content, content.rfind(b"PK\1\2") + 24, 3 * 10**9)
    return bytes(content)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", b"", "empty"),
        ("a.pdf", pdf("x", password="secret"), "encrypted"),
        ("a.pdf", pdf(SCAN, SCAN), "scan"),
        ("a.pdf", pdf(""), "no_text"),
        ("a.pptx", pptx(), "no_text"),
        ("a.pdf", b"%PDF-1.4 oops", "damaged"),
        ("a.docx", docx("x")[:200], "damaged"),
        ("a.xlsx", bytes(range(32)), "damaged"),
        ("a.docx", claiming_gigabytes(), "unpacks_too_large"),
        ("a.zip", archive({"a.txt": "x"}), "unknown_format"),
        ("a", image("PNG"), "is_image"),
    ],
    ids=short,
)
def test_a_refusal_has_its_reason(name, content, reason):
    answer = opening.answer(json.dumps([name, limits.MOST_CHARACTERS, "en"]).encode() + b"\n" + content)
    assert english(from_json(json.loads(answer)["refusal"])) == saying(f"document.{reason}", name=name)
