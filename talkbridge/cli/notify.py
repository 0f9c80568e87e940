"""`talkbridge notify`: queues a notice for a room."""

import os
import sys
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption, find_room, open_state
from talkbridge.cli.terminal import fail
from talkbridge.common.settings import suggest
from talkbridge.store.folder import is_running
from talkbridge.store.operations import NoticeContent, Send

LARGEST_NOTICE = 100_000  # bytes


def notify(
    room: Annotated[str, typer.Argument(metavar="ROOM", help="A room's name in the config, or its token.")],
    text: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]", help="Default, or with -: standard input.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Report a failure.")] = False,
    config: ConfigOption = None,
) -> None:
    """Post a `Done:` notice in a room.

    It is stored first, so it gets there even if the bridge or Nextcloud is down now.
    """
    notice = _notice(text)
    with open_state(config) as (settings, store):
        if not (token := find_room(settings, room)):
            listed = [name for name, each in settings.rooms.items() if each.token]
            fail(f"{settings.path} has no room {room} with a token; {suggest(room, listed)}")
        store.posts.add(token, Send(NoticeContent(notice, ok=not failed)))
    if not is_running(settings.state_dir):
        print("The bridge is not running. It will post the notice when it starts.", file=sys.stderr)


def _notice(words: list[str] | None) -> str:
    """The notice's text, from the arguments or standard input. Exits if it is empty or too long."""
    if words and words != ["-"]:
        data = os.fsencode(" ".join(words))
    elif not words and sys.stdin.isatty():
        fail("give the notice's text after the room, or pipe it in")
    else:
        data = sys.stdin.buffer.read(LARGEST_NOTICE + 1)
    if len(data) > LARGEST_NOTICE:
        fail(f"the notice is over {LARGEST_NOTICE:,} bytes, so it was not posted: shorten it, as with `tail`")
    return data.decode("utf-8-sig", "replace").strip() or fail("the notice is empty, so it was not posted")
