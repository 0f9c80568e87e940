"""An attachment, in a form that a model can take."""

import io
import logging

import anyio.to_thread
from pydantic_ai import BinaryContent

from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Attachment

MOST_FILES = 5
LONGEST_TEXTS = 50_000  # characters, of all the files of a request
MOST_PAGES = 200

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file


async def open_file(file: Attachment, limit: int, *, vision: bool) -> str | BinaryContent:
    """Its text, cut at the limit, or the image. Raises `Failed` with the reason if it is neither."""
    if file.media_type in _IMAGES:
        if not vision:
            raise Failed("you are not shown images.")
        return BinaryContent(await file.aread(), media_type=file.media_type)
    if file.voice or file.media_type.startswith(("audio/", "video/")):
        raise Failed("it is a recording.")
    content = await file.aread()
    if file.media_type == "application/pdf":
        text = await anyio.to_thread.run_sync(_pdf_text, content, limit, abandon_on_cancel=True)
    else:  # a log or a config file often has no type of its own
        text = content.decode("utf-8-sig", errors="replace")
        if "\0" in text:
            raise Failed("it is not a PDF or UTF-8 text.")
    return text if len(text) <= limit else f"{text[:limit]}\n(Cut here, after {limit:,} characters.)"


def _pdf_text(content: bytes, limit: int) -> str:
    import pypdf

    text = ""
    try:
        for number, page in enumerate(pypdf.PdfReader(io.BytesIO(content)).pages):
            if len(text) > limit:
                break
            if number == MOST_PAGES:
                text += f"(Cut here, after {MOST_PAGES} pages.)"
                break
            text += page.extract_text() + "\n"
    except Exception:  # a damaged file can raise anything
        raise Failed("the PDF is damaged, or needs a password.") from None
    if not text.strip():
        raise Failed("the PDF holds no text: it may be a scan.")
    return text.strip()
