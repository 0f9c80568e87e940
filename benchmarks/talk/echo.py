"""The agent under measurement."""

from talkbridge import Request


def echo(request: Request) -> str:
    return request.text
