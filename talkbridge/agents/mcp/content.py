"""A server's result, as text and files."""

import json
from base64 import b64decode
from pathlib import PurePosixPath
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


def content_of(result: CallToolResult) -> str | list[str | BinaryContent]:
    """The text, followed by the files if there are any."""
    items = [_item(block) for block in result.content]
    text = "\n".join(item for item in items if isinstance(item, str))
    if not items and result.structured_content is not None:  # otherwise it repeats them
        text = json.dumps(result.structured_content, ensure_ascii=False)
    files = [item for item in items if isinstance(item, BinaryContent)]
    return [text, *files] if files else text or "(no output)"


def _item(block: ContentBlock) -> str | BinaryContent:
    if isinstance(block, TextContent):
        return block.text
    if isinstance(block, ResourceLink):
        return f"{block.name}: {block.uri}"
    if isinstance(block, ImageContent | AudioContent):
        return _file(block.data, block.mime_type, "")
    resource = block.resource
    if isinstance(resource, BlobResourceContents):
        return _file(resource.blob, resource.mime_type, resource.uri)
    return resource.text


def _file(encoded: str, media_type: str | None, uri: str) -> str | BinaryContent:
    try:
        name = PurePosixPath(unquote(urlsplit(uri).path)).name
        return BinaryContent(
            b64decode(encoded), media_type=media_type or "application/octet-stream", identifier=name or None
        )
    except ValueError:  # the call did run, so this must not look like its failure
        return "(The server sent a file that cannot be decoded.)"
