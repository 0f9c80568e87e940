"""Small documents and images for tests, and attachments that need no daemon."""

import io
import zipfile

import pypdf
from PIL import Image
from pypdf.generic import DictionaryObject, NameObject, NumberObject, StreamObject, TextStringObject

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
    for annotation in annotations:
        writer.add_annotation(0, pdf_object(annotation))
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
