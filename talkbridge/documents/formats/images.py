"""Makes a photo fit to send: upright, small, and with none of its metadata."""

import io

import pi_heif  # type: ignore[import-untyped]
from PIL import Image, ImageOps

from talkbridge.documents import limits
from talkbridge.documents.formats import Unreadable
from talkbridge.language import Message

_LOSSY = ("JPEG", "HEIF", "AVIF")
_FORMATS = (*_LOSSY, "PNG", "WEBP", "GIF", "TIFF", "BMP")
_QUALITIES = (85, 70, 50, 25, 10)

pi_heif.register_heif_opener()
Image.init()
Image.MAX_IMAGE_PIXELS = None  # `fit` has its own limit


def fit(name: str, content: bytes) -> tuple[bytes, str]:
    """The image's content and media type. A screenshot or drawing stays lossless if it is small enough."""
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as original:
            if original.width * original.height > limits.MEGAPIXELS * 10**6:
                raise Unreadable(Message("document.too_many_pixels", name=name, megapixels=limits.MEGAPIXELS))
            if original.format == "TIFF" and getattr(original, "is_animated", False):
                raise Unreadable(Message("document.several_images", name=name))
            image = _pixels(original)
    except (OSError, SyntaxError, ValueError, EOFError):
        raise Unreadable(Message("document.not_an_image", name=name)) from None
    if original.format not in (*_LOSSY, "MPO") and len(png := _saved(image, "PNG")) <= limits.LARGEST_IMAGE:
        return png, "image/png"
    for quality in _QUALITIES:
        if len(jpeg := _saved(image, "JPEG", quality=quality)) <= limits.LARGEST_IMAGE:
            break
    return jpeg, "image/jpeg"


def _pixels(image: Image.Image) -> Image.Image:
    """A new image with only the pixels, on white where it was transparent."""
    if image.mode.startswith("I;16"):  # converting would clip all but the darkest greys to white
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    elif image.mode in ("1", "P"):  # these are scaled by dropping pixels, which ruins small print
        image = image.convert("L" if image.mode == "1" else "RGBA")
    image.thumbnail((limits.LONGEST_SIDE, limits.LONGEST_SIDE))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    pixels = Image.new("RGB", upright.size, "white")
    pixels.paste(upright, mask=upright)
    return pixels


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()
