"""Who is in a room, as far as that decides what may be said there. Each answer is read afresh."""

from talkbridge.access import Access
from talkbridge.core.privacy import ANY_ONE_USER
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

_MOST_LOOKUPS = 50  # of members' groups, for one question


class Audience:
    def __init__(self, access: Access, session: Session) -> None:
        self._access = access
        self._session = session
        self._client = OcsClient(session)

    async def is_only(self, room: str, reader: str) -> bool:
        """Whether this reader alone can read the room, now and by joining later. Not if that is unknown."""
        if reader == "/" or (members := await self._client.members_if_shown(room)) is None:
            return False
        others = members - {self._session.user_id}
        if len(others) != 1 or (await self._client.room(room)).is_open_to_others:
            return False
        [other] = others
        if reader != ANY_ONE_USER:
            return other == reader
        if settings := self._access.rooms.get(room):
            await self._access.load_asker(other, settings.agent, room)
        return self._access.is_listed(other, room)

    async def has(self, room: str, user: str) -> bool:
        """False if that cannot be read: a fault in one room must not hold up another."""
        try:
            return user in await self._client.members(room)
        except TalkError:
            return False

    async def approvers(self, room: str, agent: str, *, most: int) -> tuple[list[str], bool]:
        """Up to `most` members who may approve the agent's proposals there, and whether that is all."""
        if (shown := await self._client.members_if_shown(room)) is None:
            return [], False
        members = sorted(shown - {self._session.user_id})
        # Those who are named need no look-up.
        members.sort(key=lambda member: not self._access.is_named(member, agent))
        found: list[str] = []
        lookups = 0
        for member in members:
            if len(found) == most or lookups == _MOST_LOOKUPS:
                return found, False
            lookups += await self._access.load_approver(member, agent, room, fresh=False)
            if self._access.may_approve(member, agent, room):
                found.append(member)
        return found, True
