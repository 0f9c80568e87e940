"""`Dialogue`: a test's conversation with an agent, through the real bridge and a room in memory."""

import tempfile
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib import parse

from talkbridge.common.number_lists import write_numbers
from talkbridge.common.people import EVERYONE
from talkbridge.common.styles import DEFAULT_STYLE
from talkbridge.config import AgentConfig, Config, RoomConfig
from talkbridge.config.values import is_group
from talkbridge.daemon import Bridge
from talkbridge.daemon.thread import BridgeThread
from talkbridge.schedules import scheduled_task
from talkbridge.sdk.action import seconds
from talkbridge.talk.styles import style_named
from talkbridge.testing.clock import MovableClock
from talkbridge.testing.dav_account import MemoryAccount
from talkbridge.testing.dialogue_bridge import DialogueBridge, RequestExtras
from talkbridge.testing.exchange import Exchange
from talkbridge.testing.recorder import Recorder
from talkbridge.testing.room import InMemoryRoom, RoomFile

_ROOM = "dialogue"  # both its name and its token
_BOT = "dialogue-bot"
_BYSTANDER = "carol"


class Dialogue:
    """One room with one agent. Use it as a context manager, or through the `dialogue` fixture.

    `settings` are the agent's keys in the config, such as `options` and `timeout`. Unless they say
    otherwise, alice and bob may ask and alice may approve. Each method returns once the agent and its
    actions have finished, and fails if that takes over `patience` real seconds. With `wait=False` it
    returns an empty exchange at once, and what follows is part of the next one.

    The clock starts at `now`. Everyone has its `ZoneInfo` as their time zone, and speaks `language`.
    """

    def __init__(
        self,
        agent: object,
        *,
        name: str = "agent",
        style: str = DEFAULT_STYLE,
        patience: float | None = 10,
        now: datetime | None = None,
        language: str = "en",
        **settings: Any,
    ) -> None:
        defaults = {"handler": "given:given", "users": ["alice", "bob"], "approvers": ["alice"]}
        listed = AgentConfig.model_validate(defaults | settings | {"approval_room": None})
        room = RoomConfig.model_validate({"token": _ROOM, "agent": name, "style": style})
        self._name = name
        self._patience = patience
        self._config = Config(agents={name: listed}, rooms={_ROOM: room})
        self._given = {name: agent} if agent else {}
        askers, approvers = _people_in(listed.users), _people_in(listed.approvers or ())
        self._asker, self._approver = (askers or ["alice"])[0], (approvers or ["alice"])[0]
        self._clock = MovableClock(now.timestamp() if now else None)
        self._style = style_named(style)
        self._room = InMemoryRoom(_ROOM, _BOT, self._clock)
        self._room.language = language
        if now and now.tzinfo:
            self._room.timezone = str(now.tzinfo)
        self._recorder = Recorder(self._room, self._style)
        self._transcript = self._recorder.transcript
        self._extras: dict[int | None, RequestExtras] = {}
        for user in askers + approvers:
            self._join(user)

    @classmethod
    def of_config(cls, config: Config, name: str, user: str) -> Self:
        """One of a config's agents, which only this user may ask and nobody may approve.

        It runs in a worker that is confined as the bridge's would be.
        """
        dialogue = cls(None, name=name, patience=None, users=[user], approvers=[])
        only = {"users": (user,), "approvers": (), "approval_room": None}
        agents = {name: config.agents[name].model_copy(update=only)}
        dialogue._config = config.model_copy(update={"agents": agents, "rooms": dialogue._config.rooms})
        return dialogue

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="talkbridge-")))
            if self._given or not self._config.state_dir.is_dir():  # a config's agent keeps its real folder
                self._config.state_dir = self._state
            self._start()
            stack.callback(self._stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def say(
        self,
        text: str,
        *,
        user: str = "",
        files: Mapping[str, bytes] | None = None,
        voice: bool = False,
        quote: str | None = None,
        context: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Exchange:
        """Post a message. `files` are contents by name, and `voice` makes them voice messages."""
        __tracebackhide__ = True
        user = user or self._asker
        shared = [RoomFile(name, content, voice) for name, content in (files or {}).items()]

        def post() -> None:
            quoted = None if quote is None else self._post_aside(_BYSTANDER, quote)
            message_id = self._post(user, text, reply_to=quoted, file=next(iter(shared), None))
            self._extras[message_id] = RequestExtras(context or {}, shared[1:])

        return self._do(f"{user}: {text}", post, wait)

    def overhear(
        self, text: str, *, user: str = _BYSTANDER, files: Mapping[str, bytes] | None = None
    ) -> None:
        """Someone says this in the room, but not to the agent. It shows in `request.conversation`."""
        shared = [RoomFile(name, content, False) for name, content in (files or {}).items()]

        def post() -> None:  # a message shares only one file
            for index, file in enumerate(shared or [None]):
                self._post_aside(user, "" if index else text, file)

        self._do(f"{user} (aside): {text}", post, wait=False)

    def nextcloud(self, user: str = "") -> MemoryAccount:
        """Connect a person, and return their files, events and tasks, to fill and to look at."""
        user = user or self._asker

        def connect(bridge: Bridge) -> MemoryAccount:
            self._join(user)
            if not bridge.core.store.connections.get(user):
                bridge.core.store.connections.connect(user, parse.quote(user))
            return self._room.account(user)

        return self._thread.call(connect)

    @property
    def documents(self) -> MutableMapping[str, bytes]:
        """The content of the team's documents by path, to fill. A change is indexed before the next step."""
        return self._room.account(_BOT).files

    @property
    def groups(self) -> dict[str, list[str]]:
        """The members of each Nextcloud group, to fill."""
        return self._room.groups

    def schedule(self, text: str, *, name: str = "test", wait: bool = True) -> Exchange:
        """Hand the agent the request that a schedule with this text would."""
        __tracebackhide__ = True
        task = scheduled_task(name, self._config.rooms[_ROOM], text)
        return self._do(f"(schedule: {text})", partial(self._bridge.core.tasks.submit, task), wait)

    def approve(self, number: int | None = None, *, user: str = "", wait: bool = True) -> Exchange:
        """Approve a proposal of any class. The number may be left out if only one is open."""
        __tracebackhide__ = True
        number = number or self._only_open()
        user = user or self._decider_of(number)
        return self._do(f"{user}: go {number}", partial(self._post_approval, user, number), wait)

    def approve_all(self, *, user: str = "", wait: bool = True) -> Exchange:
        """Approve the open proposals together, so that they run in order. Only routine ones can be."""
        __tracebackhide__ = True
        if not (numbers := self.open):
            raise self._failure("no proposal is open")
        go, user = f"go {write_numbers(numbers)}", user or self._approver
        return self._do(f"{user}: {go}", partial(self._post, user, go), wait)

    def deny(
        self, number: int | None = None, *, user: str = "", reason: str = "", wait: bool = True
    ) -> Exchange:
        """Deny a proposal. The number may be left out if only one is open."""
        __tracebackhide__ = True
        number = number or self._only_open()
        user = user or self._decider_of(number)
        return self._do(f"{user}: deny {number}", partial(self._post, user, f"deny {number} {reason}"), wait)

    def advance(self, duration: float | timedelta) -> Exchange:
        """Move the bridge's clock, so that timeouts pass, proposals expire and reminders fire.

        A number is seconds.
        """
        __tracebackhide__ = True

        def move() -> None:
            self._clock.advance(seconds(duration))
            self._bridge.core.proposals.expire()

        return self._do(f"({timedelta(seconds=seconds(duration))} later)", move, wait=True)

    def restart(self, agent: object = None) -> Exchange:
        """Kill the bridge and start it again, with a new version of the agent if one is given."""
        __tracebackhide__ = True
        self._thread.kill()
        self._given = {self._name: agent} if agent else self._given
        self._transcript.append("(restart)")
        self._start()
        return self.wait()

    def wait(self) -> Exchange:
        """Wait for work that was started with `wait=False`."""
        __tracebackhide__ = True
        if self._thread.run(partial(self._bridge.settle, self._clock, self._patience)):
            return self._thread.call(lambda _: self._recorder.finish_exchange())
        raise self._failure(
            f"the agent was still working after {self._patience:g} s; pass a longer `patience`"
        )

    @property
    def open(self) -> list[int]:
        """The numbers of the open proposals."""
        proposals = self._thread.call(lambda bridge: bridge.core.store.proposals.open_in(_ROOM))
        return [proposal.number for proposal in proposals]

    def _start(self) -> None:
        self._bridge = DialogueBridge(
            self._config, self._room, self._state, self._given, self._recorder, self._extras
        )
        self._thread = BridgeThread(self._bridge).__enter__()

    def _stop(self) -> None:
        """If no work is left, stop in order, so that the agent's `lifespan` is left. Otherwise kill."""
        try:
            if self._thread.is_running and self._thread.call(lambda bridge: bridge.core.is_idle):
                self._thread.stop()
        finally:
            self._thread.kill()

    def _do(self, line: str, act: Callable[[], object], wait: bool) -> Exchange:
        """Add the line to the transcript, act on the bridge's thread, and have the bridge read the room."""
        __tracebackhide__ = True
        self._transcript.append(line)
        self._thread.run(self._bridge.read_documents)
        self._thread.call(lambda _: act())
        if wait:
            return self.wait()
        self._thread.run(self._bridge.read_room)
        return Exchange()

    def _only_open(self) -> int:
        __tracebackhide__ = True
        if len(numbers := self.open) != 1:
            raise self._failure(
                f"proposals {numbers} are open: name one" if numbers else "no proposal is open"
            )
        return numbers[0]

    def _decider_of(self, number: int) -> str:
        proposal = self._thread.call(lambda bridge: bridge.core.store.proposals.get(number))
        return (
            proposal.asker if proposal and proposal.asker and proposal.terms.asker_decides else self._approver
        )

    def _failure(self, problem: str) -> AssertionError:
        return AssertionError(f"{problem}\n{Exchange(transcript=self._transcript)!r}")

    # What people do in the room. Once the bridge has started, these run on its thread.

    def _join(self, user: str) -> None:
        self._room.members.setdefault(user, user.capitalize())

    def _post(self, user: str, text: str, reply_to: int | None = None, file: RoomFile | None = None) -> int:
        self._join(user)
        return self._room.post(user, text, reply_to=reply_to, file=file).id

    def _post_aside(self, user: str, text: str, file: RoomFile | None = None) -> int:
        """Post a message that the bridge passes over, as it would one without a mention."""
        message_id = self._post(user, text, file=file)
        self._bridge.core.store.rooms.see(_ROOM, message_id)
        return message_id

    def _post_approval(self, user: str, number: int) -> None:
        """Say `go N`. If that is not enough, say it with the confirm phrase, in reply to the proposal."""
        store = self._bridge.core.store
        proposal, copies = store.proposals.get(number), store.copies.of(number)
        if (
            proposal
            and copies
            and self._style.objection(proposal, "numbered", "", is_reply=False, quotes=False)
        ):
            self._post(user, f"go {number} {proposal.confirm_phrase}", reply_to=copies[-1].message_id)
        else:
            self._post(user, f"go {number}")


def _people_in(entries: tuple[str, ...]) -> list[str]:
    """The user ids in a list of the config's, without its groups and `everyone`."""
    return [entry for entry in entries if entry != EVERYONE and not is_group(entry)]
