"""Who is in a room, as far as that decides what may be said there. Each answer is read afresh."""

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.store.audience import ANY_ONE_USER, NOBODY, Audience, Occupants, may_read
from talkbridge.store.proposals import ApprovalRule
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.mentions import MentionLookup
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

_MOST_LOOKUPS = 50  # of members' groups, for one question


class RoomLookup:
    """Asks Talk about a room's members."""

    def __init__(self, access: Access, session: Session, clock: Clock) -> None:
        self.mentions = MentionLookup(session, clock)
        self._access = access
        self._session = session
        self._client = OcsClient(session)

    async def may_read(self, audience: Audience, room: str) -> bool:
        """Whether all who can read the room, now or by joining later, are in the audience. False in doubt."""
        if not audience.is_private or audience == NOBODY:  # who is there makes no difference
            return may_read(audience, Occupants(None))
        return may_read(audience, await self._occupants(room, with_listed=audience == ANY_ONE_USER))

    async def _occupants(self, room: str, *, with_listed: bool) -> Occupants:
        """Who can read the room. More than its members is looked up only if there is just one of them."""
        if (members := await self._client.members_if_shown(room)) is None:
            return Occupants(None)
        others = members - {self._session.user_id}
        if not others and (partner := (await self._client.room(room)).partner):
            others = {partner}
        if len(others) != 1:
            return Occupants(others)
        is_open, [other] = (await self._client.room(room)).is_open_to_others, others
        if with_listed and (settings := self._access.rooms.get(room)):
            await self._access.load_asker(other, settings.agent, room)
        return Occupants(others, is_open, others if self._access.may_ask_in(other, room) else set())

    async def is_member(self, room: str, user: str) -> bool:
        """Whether the user is a member. False if that cannot be read, so that no other room is held up."""
        try:
            return user in await self._client.members(room)
        except TalkError:
            return False

    async def takes_posts(self, room: str) -> bool:
        """Whether the bot may post in the room. False if that cannot be read."""
        try:
            found = await self._client.room(room)
        except TalkError:
            return False
        return found.may_post and not found.read_only

    async def approvers(self, rule: ApprovalRule, *, most: int) -> tuple[list[str], bool]:
        """Up to `most` members of the rule's room who may approve, and whether that is all."""
        assert rule.room
        if rule.asker_decides:
            return [rule.asker] if rule.asker else [], True
        if (shown := await self._client.members_if_shown(rule.room)) is None:
            return [], False
        members = sorted(shown - {self._session.user_id})
        # Those who are named need no look-up.
        members.sort(key=lambda member: not self._access.is_named(member, rule.agent))
        found: list[str] = []
        lookups = 0
        for member in members:
            if len(found) == most or lookups == _MOST_LOOKUPS:
                return found, False
            lookups += await self._access.load_approver(member, rule, fresh=False)
            if self._access.may_approve(member, rule):
                found.append(member)
        return found, True
