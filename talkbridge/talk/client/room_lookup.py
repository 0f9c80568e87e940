"""Who is in a room, as far as that decides what may be said there. Each answer is read afresh."""

from collections.abc import Set
from dataclasses import replace

from talkbridge.access import Access
from talkbridge.common.clock import Clock
from talkbridge.config.values import is_same_user
from talkbridge.store.audience import NOBODY, Audience, ListedFolder, Occupants, may_read
from talkbridge.store.proposals import ApprovalRule
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.mentions import MentionLookup
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

_MOST_LOOKUPS = 50  # of members' groups, for one question
_MOST_READERS = 100  # whose groups are looked up for one post
_TEAMS = ("groups/", "circles/")  # Talk lists each of their members too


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
        if audience.is_shared:
            return may_read(audience, await self._readers(room, audience.folders, fresh=True))
        occupants = await self._occupants(room, with_listed=audience.is_any_one_user)
        if audience.folders and occupants.members and len(occupants.members) == 1:
            shared = await self._shared_folders(occupants.members, audience.folders, fresh=True)
            occupants = replace(occupants, folders=shared)
        return may_read(audience, occupants)

    async def readable_folders(self, room: str, folders: Set[ListedFolder]) -> set[ListedFolder]:
        """The folders whose answers the room could be given, by its members' groups as cached."""
        occupants = await self._readers(room, folders, fresh=False)
        return {each for each in folders if may_read(Audience.readers_of({each}), occupants)}

    async def _readers(self, room: str, folders: Set[ListedFolder], *, fresh: bool) -> Occupants:
        """Who can read the room, and which of the folders they all may."""
        found = await self._client.room(room)
        if found.is_open_to_others or (members := await self._client.members_if_shown(room)) is None:
            return Occupants(None)
        people = {each for each in (*members, found.partner) if each and not each.startswith(_TEAMS)}
        people.discard(self._session.user_id)
        shared = await self._shared_folders(people, folders, fresh=fresh)
        if fresh and shared and not found.partner and await self._client.members_if_shown(room) != members:
            return Occupants(None)  # someone came while the groups were read
        return Occupants(people, folders=shared)

    async def _shared_folders(
        self, people: Set[str], folders: Set[ListedFolder], *, fresh: bool
    ) -> set[ListedFolder]:
        shared, lookups = set(folders), 0
        for person in sorted(people):
            lookups += await self._access.load_reader(person, shared, fresh=fresh)
            shared = self._access.readable_by(person, shared) if lookups <= _MOST_READERS else set()
        return shared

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

    async def has_left(self, room: str, user: str) -> bool:
        """Whether it is certain that the user is no longer in the room. Raises `TalkError`."""
        members = await self._client.members_if_shown(room)
        if members is None or any(is_same_user(user, member) for member in members):
            return False
        return not is_same_user(user, (await self._client.room(room)).partner)  # a post brings them back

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
