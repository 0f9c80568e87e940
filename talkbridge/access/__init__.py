"""Which rooms are served, and who may ask or approve. Both change while the bridge runs."""

from collections.abc import Callable

from talkbridge.access.groups import GroupReader, Groups, GroupsUnreadable
from talkbridge.access.lists import ANY_GROUP, NO_GROUP, Membership, may_approve, may_ask
from talkbridge.access.rooms import Rooms
from talkbridge.clock import Clock
from talkbridge.config import Config
from talkbridge.store import Store

__all__ = ["Access", "GroupsUnreadable"]


class Access:
    """The `may_` questions go by the groups that were last read, so call a `learn_` method first.

    Where a method takes a room's token, None stands for outside any room.
    """

    def __init__(self, config: Config, store: Store, clock: Clock, read: GroupReader | None = None) -> None:
        self.config = config
        """A reload replaces it, so read it at each use."""
        self.rooms = Rooms(config, store)
        self._groups = Groups(read, clock)

    def use(self, config: Config) -> None:
        self.config = config
        self.rooms.use(config)

    def may_ask(self, user: str, agent: str, token: str | None = None) -> bool:
        return self._may_ask(user, agent, token, self._groups.of(user))

    def may_approve(self, user: str, agent: str, token: str | None = None) -> bool:
        return self._may_approve(user, agent, token, self._groups.of(user))

    def is_listed(self, actor: str, token: str) -> bool:
        """Whether this member may ask the room's agent."""
        room = self.rooms.get(token)
        return bool(room and self.may_ask(actor, room.agent, token))

    def is_named(self, user: str, agent: str) -> bool:
        """Whether the admin wrote this very user id, as opposed to a group or everyone."""
        settings = self.config.agents[agent]
        return user in (*settings.users, *(settings.approvers or ()))

    async def learn_asker(self, user: str, agent: str, token: str | None = None) -> None:
        """Raises `GroupsUnreadable`."""
        await self._learn(user, lambda groups: self._may_ask(user, agent, token, groups), fresh=False)

    async def learn_approver(self, user: str, agent: str, token: str | None, *, fresh: bool) -> bool:
        """Returns whether groups mattered. A decision needs `fresh`. Raises `GroupsUnreadable`."""
        return await self._learn(
            user, lambda groups: self._may_approve(user, agent, token, groups), fresh=fresh
        )

    async def _learn(self, user: str, allowed: Callable[[Membership], bool], *, fresh: bool) -> bool:
        if allowed(ANY_GROUP) == allowed(NO_GROUP):  # no group could change the answer
            return False
        await self._groups.read(user, fresh=fresh)
        return True

    def _may_ask(self, user: str, agent: str, token: str | None, groups: Membership) -> bool:
        settings, room = self.config.agents.get(agent), self.rooms.get(token)
        if not settings or (token and not (room and room.agent == agent)):
            return False
        return may_ask(user, groups, settings, room)

    def _may_approve(self, user: str, agent: str, token: str | None, groups: Membership) -> bool:
        settings, room = self.config.agents.get(agent), self.rooms.get(token)
        if not settings or (
            token and not (room and room.agent == agent) and token != self.approval_room(agent)
        ):
            return False
        return may_approve(user, groups, settings, room)

    def approval_room(self, agent: str) -> str | None:
        name = self.config.agents[agent].approval_room
        return self.config.rooms[name].token if name else None
