"""Reads a user's groups for `Access`."""

from talkbridge.access import GroupsUnreadable
from talkbridge.clock import Clock
from talkbridge.talk.server.connection import TalkError
from talkbridge.talk.server.dav import Dav
from talkbridge.talk.server.session import Session

_DEADLINE = 8  # a phone may be waiting


class _Unreadable(GroupsUnreadable, TalkError):
    """The core knows it by its first name, and the rest of talk/ by its second."""


async def read_groups(session: Session, clock: Clock, user: str) -> set[str]:
    try:
        with clock.move_on_after(_DEADLINE):
            return await Dav(session).groups(user) or set()
    except TalkError as error:
        raise _Unreadable(f"cannot read a user's groups: {error}") from None
    raise _Unreadable(f"cannot read a user's groups: {session.error or 'no answer'}")
