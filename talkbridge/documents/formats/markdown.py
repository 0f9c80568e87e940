"""Splits Markdown at its headings."""

import re

from talkbridge.documents.document import DocumentPart

_HEADING_OR_CODE = re.compile(
    r"^(?:#{1,6}[ \t]+(?P<heading>.+)|(?P<fence>```+|~~~+)(?s:.*?)(?:^(?P=fence)|\Z))", re.M
)
_MARKUP = re.compile(r"\\(.)|\*+|<a id=[^>]*></a>")


def parts(text: str, *, headings: bool = True, slide: int | None = None) -> list[DocumentPart]:
    """The text in parts, which together are all of it."""
    found = [match for match in _HEADING_OR_CODE.finditer(text) if match["heading"]] if headings else []
    starts = [0, *(match.start() for match in found)]
    titles = [None, *(_MARKUP.sub(r"\1", match["heading"]).strip() for match in found)]
    spans = zip(starts, [*starts[1:], len(text)], titles, strict=True)
    return [DocumentPart(text[start:end], title, slide=slide) for start, end, title in spans if end > start]
