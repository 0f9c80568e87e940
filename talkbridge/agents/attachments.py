"""An attachment, or an image from a tool, in a form that a model can take."""

from pydantic_ai import BinaryContent

from talkbridge.common.text import one_line
from talkbridge.language import Message, Text, english
from talkbridge.sdk.attachment import Attachment, FitImage
from talkbridge.sdk.outputs import Failed
from talkbridge.sdk.request import Request

MOST_FILES = 5
LONGEST_TEXTS = 50_000  # characters, of all the files of a request


async def open_file(file: Attachment, limit: int, *, vision: bool) -> str | BinaryContent:
    """Its text, cut at the limit, or the image. Raises `Failed` with the reason if it is neither."""
    try:
        return await _open(file, limit, vision=vision)
    except Failed as failed:
        raise Failed(_without_name(failed.text)) from None


async def _open(file: Attachment, limit: int, *, vision: bool) -> str | BinaryContent:
    if not file.media_type.startswith("image/") or file.media_type == "image/svg+xml":
        return await file.atext(limit)
    if not vision:
        raise Failed(Message("document.no_vision", name=file.name))
    photo = await file.aphoto()
    return BinaryContent(photo.content, media_type=photo.media_type)


def _without_name(reason: Text) -> str:
    """The reason on one line. It stands bare in a prompt, and anyone can choose a file's name."""
    if isinstance(reason, Message) and "name" in reason.arguments:
        reason = Message(reason.reason, **{**reason.arguments, "name": "it"})
    return one_line(english(reason))


async def fit_image(request: Request, name: str, image: BinaryContent) -> BinaryContent:
    """The image upright, within a megabyte and without metadata. Raises `Failed` with the reason."""
    photo = await request._send(FitImage(name, image.data))
    return BinaryContent(photo.content, media_type=photo.media_type, identifier=image.identifier)
