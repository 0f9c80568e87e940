"""How a request is put to a language model."""

from talkbridge.request import Request

_SPOKEN = (
    "The user is driving, and your answer will be read aloud. "
    "Answer in one or two short sentences, with no lists, links, code or Markdown."
)


def prompt(request: Request) -> str:
    lines = [f"> {line}" for line in (request.quote or "").splitlines()]
    # Told nothing, a model invents what is in the file.
    unread = [f"(Attached, but you cannot open it: {file.name})" for file in request.attachments]
    return "\n\n".join(filter(None, ["\n".join(lines), request.text, *unread]))


def manner(request: Request) -> str | None:
    """An instruction on how to answer, if the situation calls for one."""
    return _SPOKEN if request.context.get("driving") else None
