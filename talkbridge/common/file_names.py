"""What a file's name says of its content."""

import re

_NOT_TEXT = re.compile(r"\.(pdf|docx?|xlsx?|pptx?|od[tspg]|png|jpe?g|gif|heic|zip|mp[34])\Z", re.IGNORECASE)


def binary_suffix(name: str) -> str:
    """The name's suffix, such as ".pdf", if programs would refuse plain text under it. Otherwise empty."""
    return match[0] if (match := _NOT_TEXT.search(name.strip())) else ""
