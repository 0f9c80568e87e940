"""Doctor's checks of the users and groups that the config lists, against who is in the rooms."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence, Set
from difflib import get_close_matches
from functools import partial

from talkbridge.access.checkup import shortfall
from talkbridge.access.lists import ANY_GROUP, NO_GROUP, may_ask, may_decide, possible_approvers
from talkbridge.boundary import ActionRule
from talkbridge.common.people import EVERYONE, GROUP
from talkbridge.common.text import first_few
from talkbridge.config import AgentConfig, Config, RoomConfig
from talkbridge.config.values import folded, is_group
from talkbridge.sdk.agent import Finding
from talkbridge.store.proposals import ApprovalRule
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.dav import DavClient

MOST_LOOKED_UP = 200  # users whose groups are read in search of a listed group: each costs a request


class PeopleChecks:
    """Checks the listed users and groups. `members` has each readable room's users, by its config name."""

    def __init__(
        self, config: Config, members: Mapping[str, Set[str]], rules: Mapping[str, Sequence[ActionRule]]
    ) -> None:
        self._config = config
        self._members = members
        self._rules = rules
        self._groups: dict[str, set[str]] = {}

    async def check(self, connection: HttpConnection, bot: str) -> AsyncIterator[Finding]:
        for finding in self._absent_users():
            yield finding
        dav = DavClient(connection)
        try:
            if listed := self._listed_groups():
                await dav.groups(bot)
                yield Finding("ok", "groups: can be read")
                if missing := await self._missing(listed, dav):
                    yield self._note_missing(missing)
            for name, agent in self._config.agents.items():
                if agent.approval_room and agent.approval_room in self._members:
                    async for finding in self._check_approval_room(name, agent.approval_room, dav):
                        yield finding
        except TalkError as error:
            yield Finding("FAIL", f"groups: cannot be read, so no group admits anyone: {error}")

    def _absent_users(self) -> Iterator[Finding]:
        """Report listed users who are not in their agent's room.

        That is a failure, since the id is probably misspelt, unless the user can reach the agent another way.
        """
        excused: dict[str, list[str]] = {}
        for name, members in self._members.items():
            room = self._config.rooms[name]
            agent, present = self._config.agents[room.agent], {folded(user): user for user in members}
            for user in sorted(_users(agent, room)):
                if folded(user) in present or room.match or not may_ask(user, NO_GROUP, agent, room):
                    continue
                if self._has_another_way(user, room.agent) and user not in _users(room):
                    excused.setdefault(user, []).append(name)
                    continue
                close = get_close_matches(folded(user), present, n=1, cutoff=0.75)
                fix = f"did you mean {present[close[0]]}?" if close else "add them, or correct the user id"
                yield Finding("FAIL", f"room {name}: {user} is listed but not a member; {fix}")
        if excused:
            absent = first_few([f"{user} ({first_few(rooms)})" for user, rooms in excused.items()], 10)
            yield Finding("note", f"listed, but not in every room of their agent: {absent}")

    def _has_another_way(self, user: str, agent: str) -> bool:
        rooms, approval_room = self._config.rooms, self._config.agents[agent].approval_room
        return bool(self._config.api) or any(
            rooms[name].match or folded(user) in map(folded, members)
            for name, members in self._members.items()
            if rooms[name].agent == agent or name == approval_room
        )

    def _listed_groups(self) -> set[str]:
        entries = _entries(*self._config.agents.values(), *self._config.rooms.values())
        entries = [
            *entries,
            *(entry for rules in self._rules.values() for rule in rules for entry in rule.approvers or ()),
        ]
        return {entry.removeprefix(GROUP) for entry in entries if is_group(entry)}

    async def _missing(self, listed: set[str], dav: DavClient) -> set[str]:
        """The listed groups that no room member is in.

        The bot may read a user's groups, but not a group's users.
        """
        for user in sorted(set().union(*self._members.values()))[:MOST_LOOKED_UP]:
            listed = listed - await self._groups_of(user, dav)
            if not listed:
                break
        return listed

    def _note_missing(self, missing: set[str]) -> Finding:
        seen = {group.casefold(): group for groups in self._groups.values() for group in groups}

        def with_hint(group: str) -> str:
            close = get_close_matches(group.casefold(), seen, n=1, cutoff=0.75)
            return f"{group} (did you mean {seen[close[0]]}?)" if close else group

        groups = first_few([with_hint(group) for group in sorted(missing)], 10)
        return Finding("note", f"groups: found nobody in the rooms who is in {groups}; check the spelling")

    async def _check_approval_room(self, name: str, room: str, dav: DavClient) -> AsyncIterator[Finding]:
        agent, settings = self._config.agents[name], self._config.rooms[room]
        subject = f"agent {name}: its approval room, {room},"
        if not await self._approvers_in(room, ApprovalRule(name), dav):
            yield Finding("FAIL", f"{subject} has no approver in it: add one to the room")
            return
        yield Finding("ok", f"{subject} has an approver")
        for action in self._rules.get(name, ()):
            rule = ApprovalRule.of_action(action, name)
            listed = possible_approvers(rule, agent, settings)
            if listed is not None and shortfall(rule, agent, listed):  # `check_rules` has said so
                continue
            if problem := shortfall(rule, agent, await self._approvers_in(room, rule, dav)):
                yield Finding(
                    "FAIL", f"agent {name}: among the members of room {room}, {action.name} {problem}"
                )

    async def _approvers_in(self, room: str, rule: ApprovalRule, dav: DavClient) -> set[str]:
        """The members who may decide, up to one more than the quorum."""
        admits = partial(
            may_decide, rule=rule, agent=self._config.agents[rule.agent], room=self._config.rooms[room]
        )
        found: set[str] = set()
        for user in sorted(self._members[room]):
            if len(found) > rule.quorum:
                break
            if admits(user, NO_GROUP) or (
                admits(user, ANY_GROUP) and admits(user, (await self._groups_of(user, dav)).__contains__)
            ):
                found.add(user)
        return found

    async def _groups_of(self, user: str, dav: DavClient) -> set[str]:
        if user not in self._groups:
            self._groups[user] = await dav.groups(user) or set()
        return self._groups[user]


def _entries(*sections: AgentConfig | RoomConfig) -> Iterable[str]:
    return (entry for section in sections for entry in (*(section.users or ()), *(section.approvers or ())))


def _users(*sections: AgentConfig | RoomConfig) -> set[str]:
    return {entry for entry in _entries(*sections) if entry != EVERYONE and not is_group(entry)}
