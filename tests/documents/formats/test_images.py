"""A photo is turned upright, scaled to fit, and loses its metadata."""

import io
import random
import struct
import zlib

import pytest
from PIL import ExifTags, Image

from talkbridge.documents import limits
from talkbridge.documents.formats import Unreadable, images
from talkbridge.language import english
from tests.support.files import image
from tests.support.saying import saying


def fitted(content):
    content, media_type = images.fit("a", content)
    opened = Image.open(io.BytesIO(content))
    assert opened.get_format_mimetype() == media_type
    assert len(content) <= limits.LARGEST_IMAGE
    return opened


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_a_photo_is_upright_and_says_nothing_of_where_it_was_taken(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "Ann Private"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    original = image(kind, (40, 20), exif=exif.tobytes(), comment=b"Ann Private", xmp=b"Ann Private")
    assert b"Ann Private" in original
    assert b"Ann Private" not in images.fit("a", original)[0]
    photo = fitted(original)
    assert (photo.size, dict(photo.getexif())) == ((20, 40), {})


def test_a_large_photo_is_scaled_and_compressed():
    noise = Image.frombytes("L", (2400, 1200), random.Random(1).randbytes(2400 * 1200))
    noise.save(file := io.BytesIO(), "BMP")
    photo = fitted(file.getvalue())
    assert (photo.format, photo.size) == ("JPEG", (2000, 1000))


@pytest.mark.parametrize(
    ("mode", "colour", "seen"),
    [("RGBA", (0, 0, 0, 0), (255, 255, 255)), ("I;16", 0x8000, (128, 128, 128)), ("1", 0, (0, 0, 0))],
)
def test_a_drawing_looks_as_it_would_on_paper(mode, colour, seen):
    photo = fitted(image("PNG", mode=mode, colour=colour))
    assert (photo.format, photo.getpixel((0, 0))) == ("PNG", seen)


def of_a_billion_pixels():
    content = bytearray(image("PNG"))
    struct.pack_into(">II", content, 16, 32_000, 32_000)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("reason", "content"),
    [
        ("too_many_pixels", of_a_billion_pixels()),
        ("not_an_image", image("JPEG", (400, 400))[:900]),
        ("not_an_image", image("EPS")),
        ("several_images", image("TIFF", save_all=True, append_images=[Image.new("RGB", (1, 1))])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_has_its_reason(reason, content):
    with pytest.raises(Unreadable) as refused:
        images.fit("a", content)
    assert english(refused.value.reason) == saying(f"document.{reason}")
