"""Doctor's checks of the rooms: those that the config lists, and those that a `match` covers."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from http import HTTPStatus

from talkbridge.boundary import ActionRule
from talkbridge.common.text import counted, first_few
from talkbridge.config import Config
from talkbridge.sdk.agent import Finding
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.models import Room
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.setup import suitability
from talkbridge.talk.setup.people import PeopleChecks

SAMPLED = 20  # matched rooms whose members are read, since there may be thousands

_ABOUT_THE_LOGIN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS)
_MAY_NOT_REACT = (
    "the bot account may not react, and an action runs only once the bot has reacted to its proposal: "
    "allow reactions in the room's list of participants"
)


class RoomChecks:
    """Checks that the bot can read, post and react in each room, and then who is in them."""

    def __init__(self, config: Config, connection: HttpConnection, bot: str, talk_version: str) -> None:
        self._config = config
        self._connection = connection
        self._bot = bot
        self._talk_version = talk_version
        self._members: dict[str, set[str]] = {}

    async def run(self, rules: Mapping[str, Sequence[ActionRule]]) -> AsyncIterator[Finding]:
        config = self._config
        if not config.rooms:
            yield Finding("note" if config.api else "FAIL", "rooms: there are none; add one under `rooms:`")
        others = {room.token: room for room in await suitability.list_rooms(self._connection)}
        for name, settings in config.rooms.items():
            if settings.token:
                yield await self._check_listed(name, settings.token, others.pop(settings.token, None))
        for name, settings in config.rooms.items():
            if settings.match:
                covered = [room for room in others.values() if room.match == settings.match]
                for finding in self._check_matched(name, covered):
                    yield finding
                self._members[name], hiding = await self._sample_members(covered)
                if hiding:
                    yield Finding(
                        "note", f"room {name}, in {first_few(hiding)}: {suitability.HIDDEN_MEMBERS}"
                    )
        async for finding in PeopleChecks(config, self._members, rules).check(self._connection, self._bot):
            yield finding

    async def _check_listed(self, name: str, token: str, room: Room | None) -> Finding:
        subject, bot = f"room {name} ({token})", self._bot
        if not room:
            return Finding(
                "FAIL", f"{subject}: {bot} is in no such room; check the token, and add {bot} to it"
            )
        if problem := self._problem(name, room):
            return Finding("FAIL", f"{subject}: {problem}")
        try:
            await OcsClient(self._connection).history(token)
            self._members[name] = await suitability.list_users(self._connection, token) - {bot}
        except suitability.HiddenMembers as error:
            return Finding("note", f"{subject}: {error}")
        except TalkError as error:
            if error.status in _ABOUT_THE_LOGIN:
                raise
            return Finding("FAIL", f"{subject}: {error}")
        return Finding("ok", f'{subject}: can read and post in "{room.display_name}"')

    def _check_matched(self, name: str, rooms: Sequence[Room]) -> Iterator[Finding]:
        """Check the rooms of one `match`. A fault is only a note, since anyone can add the bot to a room."""
        noun = "direct chat" if self._config.rooms[name].match == "direct" else "room"
        served = sum(not room.remote_server for room in rooms)
        yield Finding("ok", f"room {name}: matches {counted(served, noun)} so far")
        troubled = defaultdict(list)
        for room in rooms:
            if problem := self._problem(name, room):
                troubled[problem].append(f'"{room.display_name}"')
        for problem, titles in troubled.items():
            yield Finding("note", f"room {name}, in {first_few(titles)}: {problem}")

    def _problem(self, name: str, room: Room) -> str | None:
        holds_proposals = any(
            agent.approvers and (agent.approval_room == name or self._config.rooms[name].agent == agent_name)
            for agent_name, agent in self._config.agents.items()
        )
        unmarkable = holds_proposals and not suitability.may_react(room, self._talk_version)
        return suitability.room_problem(room) or (_MAY_NOT_REACT if unmarkable else None)

    async def _sample_members(self, rooms: Sequence[Room]) -> tuple[set[str], list[str]]:
        """The users of the busiest rooms, and the titles of those among them that hide their members."""
        usable = [room for room in rooms if not suitability.room_problem(room)]
        members: set[str] = set()
        hiding = []
        for room in sorted(usable, key=lambda room: -room.last_activity)[:SAMPLED]:
            try:
                members |= await suitability.list_users(self._connection, room.token)
            except suitability.HiddenMembers:
                hiding.append(f'"{room.display_name}"')
            except TalkError as error:  # the bot may just have been removed
                if error.status in _ABOUT_THE_LOGIN:
                    raise
        return members - {self._bot}, hiding
