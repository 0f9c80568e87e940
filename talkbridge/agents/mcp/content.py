"""A server's result, as text and files."""

import json
from base64 import b64decode
from collections.abc import Set
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from mcp.types import (
    AudioContent,
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    ImageContent,
    ResourceLink,
    TextContent,
)
from pydantic_ai import BinaryContent

from talkbridge.common.text import storable

# Text that people open in another program. Other text, such as source code, is for the model alone.
_FOR_PEOPLE = ("text/csv", "text/tab-separated-values", "text/calendar", "text/vcard")
_LONGEST_REPEAT = 40  # characters


def content_of(result: CallToolResult) -> str | list[str | BinaryContent]:
    """The text, followed by the files if there are any."""
    items = [item for block in result.content for item in _items(block)]
    texts = [item for item in items if isinstance(item, str)]
    files = [item for item in items if isinstance(item, BinaryContent)]
    data = result.structured_content
    if data is not None and not _repeats(data, texts):
        given = {*texts, *(file.base64 for file in files)}
        texts.append(json.dumps(_without(data, given), ensure_ascii=False))
    text = "\n".join(texts)
    return [text, *files] if files else text or "(no output)"


def _repeats(data: Any, texts: list[str]) -> bool:
    """Whether the texts are the structured content over again, as the protocol advises."""
    values = [_parsed(text) for text in texts]
    forms = [texts, values, *texts, *values] if texts else []
    # An SDK wraps a value that is no object, as in {"result": 3}.
    is_wrapped = isinstance(data, dict) and len(data) == 1
    return data in values or (is_wrapped and next(iter(data.values())) in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _without(data: Any, given: Set[str]) -> Any:
    """The data without the long strings that the model is given anyway, such as a file in base64."""
    if isinstance(data, dict):
        return {key: _without(value, given) for key, value in data.items()}
    if isinstance(data, list):
        return [_without(item, given) for item in data]
    return "(as above)" if isinstance(data, str) and len(data) > _LONGEST_REPEAT and data in given else data


def _items(block: ContentBlock) -> list[str | BinaryContent]:
    if isinstance(block, TextContent):
        return [block.text]
    if isinstance(block, ResourceLink):
        return [f"{block.name}: {block.uri}"]
    if isinstance(block, ImageContent | AudioContent):
        return [_file(block.data, block.mime_type, "")]
    resource = block.resource
    if isinstance(resource, BlobResourceContents):
        return [_file(resource.blob, resource.mime_type, resource.uri)]
    media_type = (resource.mime_type or "").partition(";")[0].strip().lower()
    if media_type in _FOR_PEOPLE:
        return [resource.text, _file(storable(resource.text).encode(), media_type, resource.uri)]
    return [resource.text]


def _file(content: str | bytes, media_type: str | None, uri: str) -> str | BinaryContent:
    """A file from its bytes, or from their base64."""
    try:
        return BinaryContent(
            b64decode(content) if isinstance(content, str) else content,
            media_type=media_type or "application/octet-stream",
            identifier=PurePosixPath(unquote(urlsplit(uri).path)).name or None,
        )
    except ValueError:  # the call did run, so this must not look like its failure
        return "(The server sent a file that cannot be decoded.)"
