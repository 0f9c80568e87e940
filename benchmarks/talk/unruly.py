"""An agent that misbehaves when it is told to."""

import os

from talkbridge import Request

SPIN = "spin"
CRASH = "crash"


def unruly(request: Request) -> str:
    if request.text == CRASH:
        os._exit(1)
    while request.text == SPIN and not request.stopping.is_set():
        pass
    return request.text
