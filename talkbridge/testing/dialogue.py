"""Talk to an agent through the real core, with real SQLite and no Nextcloud."""

import itertools
import mimetypes
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self

from talkbridge.config import AgentConfig, Config, RoomConfig
from talkbridge.config.styles import DEFAULT_STYLE
from talkbridge.config.values import EVERYONE, is_group
from talkbridge.core import Core, Decision, Refused
from talkbridge.core.decisions import Verb
from talkbridge.schedules import scheduled_task
from talkbridge.sdk.action import seconds
from talkbridge.sdk.request import Said
from talkbridge.store.origin import Origin, Person
from talkbridge.store.tasks import NewTask, StoredAttachment, chat_key
from talkbridge.talk.deciding.intents import sounds_like_a_decision
from talkbridge.talk.reading.commands import RoomCommands
from talkbridge.talk.reading.meaning import read_wording
from talkbridge.talk.styles import style_of
from talkbridge.testing.backstage import Backstage
from talkbridge.testing.clock import MovableClock
from talkbridge.testing.exchange import Exchange
from talkbridge.testing.recorder import ROOM


class Dialogue:
    """One room with one agent. Use it as a context manager, or through the `dialogue` fixture.

    `settings` are the agent's keys in the config, such as `options` and `timeout`. Unless they say
    otherwise, alice and bob may ask and alice may approve. Each method returns once the agent and its
    actions have finished, and fails if that takes over `patience` real seconds. With `wait=False` it
    returns an empty exchange at once, and what follows is part of the next one.
    """

    def __init__(
        self,
        agent: object,
        *,
        name: str = "agent",
        style: str = DEFAULT_STYLE,
        patience: float | None = 10,
        **settings: Any,
    ) -> None:
        defaults = {"handler": "given:given", "users": ["alice", "bob"], "approvers": ["alice"]}
        listed = AgentConfig.model_validate(defaults | settings | {"approval_room": None})
        self._name = name
        self._patience = patience
        self._config = Config(
            agents={name: listed}, rooms={ROOM: RoomConfig(token=ROOM, agent=name, style=style)}
        )
        self._given = {name: agent} if agent else {}
        self._asker = next(
            (user for user in listed.users if user != EVERYONE and not is_group(user)), "alice"
        )
        self._approver = next(iter(listed.approvers or ()), "alice")
        self._clock = MovableClock()
        self._backstage = Backstage(self._clock)
        self._transcript = self._backstage.recorder.transcript
        self._message_ids = itertools.count(1)

    @classmethod
    def of_config(cls, config: Config, name: str, user: str) -> Self:
        """One of a config's agents, which only this user may ask and nobody may approve.

        It runs in a worker that is confined as the bridge's would be.
        """
        dialogue = cls(None, name=name, patience=None, users=[user])
        only = {"users": (user,), "approvers": (), "approval_room": None}
        agents = {name: config.agents[name].model_copy(update=only)}
        dialogue._config = config.model_copy(update={"agents": agents, "rooms": dialogue._config.rooms})
        return dialogue

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="talkbridge-")))
            if self._given or not self._config.state_dir.is_dir():  # a config's agent keeps its real folder
                self._config.state_dir = self._state
            self._backstage.start(self._config, self._given, self._state)
            stack.callback(self._backstage.close)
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
        """Ask the agent. `files` are contents by name, and `voice` makes them voice messages."""
        __tracebackhide__ = True
        user = user or self._asker
        message_id = self._note_said(text, user)
        task = NewTask(
            agent=self._name,
            origin=Origin.MESSAGE,
            text=text,
            person=Person(user, user.capitalize()),
            room=ROOM,
            message_id=message_id,
            chat=chat_key(self._name, user),
            quote=quote,
            context=context or {},
            files=[self._attach(message_id, name, content, voice) for name, content in (files or {}).items()],
        )
        if not voice and self._backstage.call(
            lambda core: sounds_like_a_decision(task, core.store, style_of(core.access.rooms, ROOM))
        ):
            raise self._failure(f"a room takes {text!r} for a decision: call approve() or deny()")
        return self._do(f"{user}: {text}", partial(_take, task), wait)

    def overhear(self, text: str, *, user: str = "carol") -> None:
        """Someone says this in the room, but not to the agent. It shows in `request.conversation`."""
        self._note_said(text, user)
        self._transcript.append(f"{user} (aside): {text}")

    def schedule(self, text: str, *, name: str = "test", wait: bool = True) -> Exchange:
        """Hand the agent the request that a schedule with this text would."""
        __tracebackhide__ = True
        task = scheduled_task(name, self._config.rooms[ROOM], text)
        return self._do(f"(schedule: {text})", lambda core: core.tasks.submit(task), wait)

    def approve(self, number: int | None = None, *, user: str = "", wait: bool = True) -> Exchange:
        """Approve a proposal of any class. The number may be left out if only one is open."""
        __tracebackhide__ = True
        number, user = number or self._only_open(), user or self._approver
        return self._do(f"{user}: go {number}", partial(self._decide, "approve", number, user, ""), wait)

    def deny(
        self, number: int | None = None, *, user: str = "", reason: str = "", wait: bool = True
    ) -> Exchange:
        __tracebackhide__ = True
        number, user = number or self._only_open(), user or self._approver
        return self._do(f"{user}: deny {number}", partial(self._decide, "deny", number, user, reason), wait)

    def advance(self, duration: float | timedelta) -> Exchange:
        """Move the bridge's clock, so that timeouts pass and proposals expire. A number is seconds."""
        __tracebackhide__ = True

        def move(core: Core) -> None:
            self._clock.advance(seconds(duration))
            core.proposals.expire()

        return self._do(f"({timedelta(seconds=seconds(duration))} later)", move, True)

    def restart(self, agent: object = None) -> Exchange:
        """Kill the bridge and start it again, with a new version of the agent if one is given."""
        __tracebackhide__ = True
        self._backstage.kill()
        self._given = {self._name: agent} if agent else self._given
        self._transcript.append("(restart)")
        self._backstage.start(self._config, self._given, self._state)
        return self.wait()

    def wait(self) -> Exchange:
        """Wait for work that was started with `wait=False`."""
        __tracebackhide__ = True
        if exchange := self._backstage.settle(self._patience):
            return exchange
        raise self._failure(
            f"the agent was still working after {self._patience:g} s; pass a longer `patience`"
        )

    @property
    def open(self) -> list[int]:
        """The numbers of the open proposals."""
        return [
            proposal.number
            for proposal in self._backstage.call(lambda core: core.store.proposals.open_in(ROOM))
        ]

    def _note_said(self, text: str, user: str) -> int:
        message_id, at = next(self._message_ids), datetime.fromtimestamp(self._clock.now(), UTC)
        self._backstage.room.said[message_id] = Said(user, user.capitalize(), text, at)
        return message_id

    def _do(self, line: str, act: Callable[[Core], object], wait: bool) -> Exchange:
        __tracebackhide__ = True
        self._transcript.append(line)
        self._backstage.call(act)
        return self.wait() if wait else Exchange()

    def _attach(self, message_id: int, name: str, content: bytes, voice: bool) -> StoredAttachment:
        self._backstage.room.files[message_id, name] = content
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return StoredAttachment(name, media_type, len(content), voice)

    def _only_open(self) -> int:
        __tracebackhide__ = True
        if len(numbers := self.open) != 1:
            raise self._failure(
                f"proposals {numbers} are open: name one" if numbers else "no proposal is open"
            )
        return numbers[0]

    def _decide(self, verb: Verb, number: int, user: str, reason: str, core: Core) -> None:
        decision = Decision(
            number=number,
            verb=verb,
            person=Person(user),
            channel="talk",
            at=self._clock.now(),
            room=ROOM,
            message_id=next(self._message_ids),
            reason=reason,
            asserted=True,  # in place of the confirm phrase
        )
        with suppress(Refused):  # the outlet has said why
            core.proposals.decide(decision)

    def _failure(self, problem: str) -> AssertionError:
        return AssertionError(f"{problem}\n{Exchange(transcript=self._transcript)!r}")


def _take(said: NewTask, core: Core) -> None:
    commands = RoomCommands(core.store, core.access, core.tasks, core.runner)
    command = commands.find(read_wording(said.text), ROOM, said.chat or "")
    if not (command and commands.run(command, said)):
        core.tasks.submit(said)
