"""Small documents and images for tests, and attachments that need no daemon."""

import io
import zipfile

import pypdf
from PIL import Image
from pypdf.generic import (
    ArrayObject,
    DictionaryObject,
    NameObject,
    NumberObject,
    StreamObject,
    TextStringObject,
)

from talkbridge import Attachment
from talkbridge.common.clock import Clock
from talkbridge.documents.reader import DocumentReader
from talkbridge.sdk.attachment import Download, ReadPhoto, ReadText

SCAN = object()
"""In place of a page's text: a page that is one picture."""


def attached(name, media_type, content, voice=False):
    """An attachment that a reader of its own opens. `content` may be an exception, which is then raised."""

    async def send(query):
        if isinstance(content, Exception):
            raise content
        reader = DocumentReader(Clock())
        try:
            match query:
                case ReadText():
                    return (await reader.read(name, content, query.limit or len(content))).text
                case ReadPhoto():
                    return await reader.fit_image(name, content)
        finally:
            reader.close()
        return content

    return Attachment(name, media_type, 1, voice, send, Download(0))


def pdf_object(value):
    """A dict, a name such as "/Font", a text or a number, as pypdf has it."""
    if isinstance(value, dict):
        return DictionaryObject({NameObject(key): pdf_object(entry) for key, entry in value.items()})
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return NumberObject(value) if isinstance(value, int) else value


def pdf(*pages, annotations=(), password=None, font=None):
    """A PDF with these texts as its pages. The annotations go on the first."""
    writer = pypdf.PdfWriter()
    for text in pages:
        if text is SCAN:
            writer.append(io.BytesIO(image("PDF")))
            continue
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        font = font or {"/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        page[NameObject("/Resources")] = pdf_object({"/Font": {"/F": font}})
        stream.set_data(f"BT /F 9 Tf ({text}) Tj ET".encode())
        page.replace_contents(stream)
    added = [writer.add_annotation(0, pdf_object(annotation)) for annotation in annotations]
    if fields := ArrayObject(one.indirect_reference for one in added if "/FT" in one):
        writer.root_object[NameObject("/AcroForm")] = pdf_object({"/Fields": fields})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def image(kind, size=(40, 20), mode="RGB", colour="red", **options):
    Image.new(mode, size, colour).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def archive(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return file.getvalue()


_OFFICE = "http://schemas.openxmlformats.org"
_RELATIONSHIP = f"{_OFFICE}/officeDocument/2006/relationships"
WORD = f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main"'
EXCEL = f'xmlns="{_OFFICE}/spreadsheetml/2006/main" xmlns:r="{_RELATIONSHIP}"'
_POWERPOINT = (
    f'xmlns:p="{_OFFICE}/presentationml/2006/main" xmlns:a="{_OFFICE}/drawingml/2006/main" '
    f'xmlns:r="{_RELATIONSHIP}"'
)


def _links(kind, targets):
    links = (
        f'<Relationship Id="r{index}" Type="{_RELATIONSHIP}/{kind}" Target="{target}"/>'
        for index, target in enumerate(targets)
    )
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{"".join(links)}</Relationships>'


def _office(main, content, files):
    return archive({"_rels/.rels": _links("officeDocument", [main]), main: content, **files})


def paragraph(text):
    """A paragraph of Word's. One that starts with "# " is a heading."""
    style = '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>' if text.startswith("# ") else ""
    return f"<w:p>{style}<w:r><w:t>{text.removeprefix('# ')}</w:t></w:r></w:p>"


def docx(*paragraphs, files=()):
    body = f"<w:document {WORD}><w:body>{''.join(map(paragraph, paragraphs))}</w:body></w:document>"
    return _office("word/document.xml", body, dict(files))


def row(*cells, attributes=""):
    return f"<row {attributes}>{''.join(f'<c><v>{cell}</v></c>' for cell in cells)}</row>"


def xlsx(files=(), **sheets):
    """A workbook with these sheets, each the XML of its rows."""
    names = [f"worksheets/sheet{index}.xml" for index in range(len(sheets))]
    listed = "".join(f'<sheet name="{name}" r:id="r{index}"/>' for index, name in enumerate(sheets))
    parts = {
        f"xl/{name}": f"<worksheet {EXCEL}><sheetData>{rows}</sheetData></worksheet>"
        for name, rows in zip(names, sheets.values(), strict=True)
    }
    parts["xl/_rels/workbook.xml.rels"] = _links("worksheet", names)
    return _office(
        "xl/workbook.xml", f"<workbook {EXCEL}><sheets>{listed}</sheets></workbook>", parts | dict(files)
    )


def pptx(*texts):
    """A slide for each text, or a missing one for None. Their files are numbered backwards."""
    names = [f"slides/slide{len(texts) - index}.xml" for index in range(len(texts))]
    shapes = "<p:spTree><p:sp><p:txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree>"
    parts = {
        f"ppt/{name}": f"<p:sld {_POWERPOINT}><p:cSld>{shapes.format(text)}</p:cSld></p:sld>"
        for name, text in zip(names, texts, strict=True)
        if text is not None
    }
    parts["ppt/_rels/presentation.xml.rels"] = _links("slide", names)
    listed = "".join(f'<p:sldId id="{256 + index}" r:id="r{index}"/>' for index in range(len(texts)))
    main = f"<p:presentation {_POWERPOINT}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>"
    return _office("ppt/presentation.xml", main, parts)


def opendocument(kind, body):
    """`kind` is "text", "spreadsheet" or "presentation"."""
    prefixes = {name: name for name in ("office", "text", "table", "presentation")} | {"draw": "drawing"}
    names = " ".join(
        f'xmlns:{k}="urn:oasis:names:tc:opendocument:xmlns:{v}:1.0"' for k, v in prefixes.items()
    )
    body = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    content = f"<office:document-content {names}>{body}</office:document-content>"
    return archive({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})
