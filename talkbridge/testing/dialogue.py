"""Talk to an agent through the real core, with real SQLite and no Nextcloud."""

import itertools
import mimetypes
import tempfile
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self

from talkbridge.action import seconds
from talkbridge.config import AgentConfig, Config, LoadedAgent, RoomConfig
from talkbridge.config.agents import load_agent
from talkbridge.config.values import EVERYONE
from talkbridge.core import Core, Decision, Roster
from talkbridge.core.decisions import Verb
from talkbridge.schedules import scheduled_task
from talkbridge.store.tasks import File, NewTask, chat_key
from talkbridge.talk.deciding.decisions import decide
from talkbridge.testing.clock import MovableClock
from talkbridge.testing.exchange import Exchange
from talkbridge.testing.host import ROOM, Host


class Dialogue:
    """One room with one agent. Use it as a context manager, or through the `dialogue` fixture.

    `settings` are the agent's keys in the config, such as `options` and `timeout`. Unless they say
    otherwise, alice and bob may ask and alice may approve. Each method returns once the agent and its
    actions have finished, and fails if that takes over `patience` real seconds. With `wait=False` it
    returns an empty exchange at once, and what follows is part of the next one.
    """

    def __init__(
        self, agent: object, *, name: str = "agent", patience: float | None = 10, **settings: Any
    ) -> None:
        defaults = {"handler": "given:given", "users": ["alice", "bob"], "approvers": ["alice"]}
        self._name = name
        self._patience = patience
        self._config = Config(
            agents={name: AgentConfig.model_validate(defaults | settings)},
            rooms={ROOM: RoomConfig(token=ROOM, agent=name)},
        )
        listed = self._config.agents[name]
        self._asker = next((user for user in listed.users if user != EVERYONE), "alice")
        self._approver = next(iter(listed.approvers or ()), "alice")
        self._roster = self._load(agent)
        self._clock = MovableClock()
        self._host = Host(self._clock)
        self._message_ids = itertools.count(1)

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="talkbridge-")
        self._config.state_dir = Path(self._folder.name)
        self._host.start(self._roster)
        return self

    def __exit__(self, *_: object) -> None:
        self._host.kill()
        self._folder.cleanup()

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
        task = NewTask(
            agent=self._name,
            channel="talk",
            delivery="reply",
            text=text,
            user=user,
            room=ROOM,
            message_id=next(self._message_ids),
            chat=chat_key(self._name, user),
            quote=quote,
            context=context or {},
            files=[self._attach(name, content, voice) for name, content in (files or {}).items()],
        )
        return self._do(f"{user}: {text}", lambda core: core.tasks.submit(task), wait)

    def schedule(self, text: str, *, name: str = "test", wait: bool = True) -> Exchange:
        """Hand the agent the request that a schedule with this text would."""
        __tracebackhide__ = True
        task = scheduled_task(name, self._config.rooms[ROOM], text)
        return self._do(f"(schedule: {text})", lambda core: core.tasks.submit(task), wait)

    def approve(self, number: int | None = None, *, user: str = "", wait: bool = True) -> Exchange:
        """Approve a proposal of any class. The number may be left out if only one is open."""
        __tracebackhide__ = True
        number, user = number or self._only_open(), user or self._approver
        return self._do(f"{user}: go {number}", partial(self._decide, "approve", number, user), wait)

    def deny(self, number: int | None = None, *, user: str = "", wait: bool = True) -> Exchange:
        __tracebackhide__ = True
        number, user = number or self._only_open(), user or self._approver
        return self._do(f"{user}: deny {number}", partial(self._decide, "deny", number, user), wait)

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
        self._host.kill()
        self._roster = self._load(agent) if agent else self._roster
        self._host.transcript.append("(restart)")
        self._host.start(self._roster)
        return self.wait()

    def wait(self) -> Exchange:
        """Wait for work that was started with `wait=False`."""
        __tracebackhide__ = True
        if exchange := self._host.settle(self._patience):
            return exchange
        raise self._failure(
            f"the agent was still working after {self._patience:g} s; pass a longer `patience`"
        )

    @property
    def open(self) -> list[int]:
        """The numbers of the open proposals."""
        return [
            proposal.number for proposal in self._host.call(lambda core: core.store.proposals.open_in(ROOM))
        ]

    def _load(self, agent: object) -> Roster:
        loaded = agent if isinstance(agent, LoadedAgent) else load_agent(self._config, self._name, agent)
        return Roster(self._config, {self._name: loaded})

    def _do(self, line: str, act: Callable[[Core], object], wait: bool) -> Exchange:
        __tracebackhide__ = True
        self._host.transcript.append(line)
        self._host.call(act)
        return self.wait() if wait else Exchange()

    def _attach(self, name: str, content: bytes, voice: bool) -> File:
        path = str(len(self._host.files))
        self._host.files[path] = content
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return File(name, media_type, len(content), voice, path)

    def _only_open(self) -> int:
        __tracebackhide__ = True
        if len(numbers := self.open) != 1:
            raise self._failure(
                f"proposals {numbers} are open: name one" if numbers else "no proposal is open"
            )
        return numbers[0]

    def _decide(self, verb: Verb, number: int, user: str, core: Core) -> None:
        decision = Decision(
            number=number,
            verb=verb,
            user=user,
            channel="talk",
            at=self._clock.now(),
            room=ROOM,
            message_id=next(self._message_ids),
            asserted=True,  # in place of the confirm phrase
        )
        decide(core, decision)

    def _failure(self, problem: str) -> AssertionError:
        return AssertionError(f"{problem}\n{Exchange(transcript=self._host.transcript)!r}")
