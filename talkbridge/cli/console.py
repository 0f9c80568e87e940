"""The demo's console: a person at a terminal, in a room in memory that the real bridge serves."""

import contextlib
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any

import typer

from talkbridge.cli.screen import BOT, Screen
from talkbridge.cli.terminal import plain
from talkbridge.cli.trial import read_file
from talkbridge.common.clock import Clock
from talkbridge.common.styles import BuiltInStyle
from talkbridge.config import Config, ConfigError
from talkbridge.daemon.thread import BridgeThread
from talkbridge.store.temp_files import temp_folder
from talkbridge.talk.styles.phrases import read_decision
from talkbridge.talk.styles.references import read_reference
from talkbridge.testing.bridge import InMemoryBridge
from talkbridge.testing.room import InMemoryRoom, RoomEntry, RoomFile

HELP = """\
  TEXT                   ask the agent
  👍, 👎 (or +1, -1)     react to the newest proposal, or to proposal N with 👍 N
  go N, deny N           decide on a proposal
  /reply go N PHRASE     reply to proposal N, as a consequential or destructive one needs
  /reply TEXT            quote the bot's last message
  /file PATH [CAPTION]   share a file
  bob: ...               do any of these as bob
  /quit                  leave, as Ctrl-D does"""

_REACTION = re.compile(r"(?P<emoji>[👍👎][🏻-🏿]?|[+-]1(?![0-9]))\ufe0f?\s*(?P<number>[0-9]{0,9})")
_TYPED_EMOJI = {"+1": "👍", "-1": "👎"}
_ROOM = "demo"
_LONGEST_MESSAGE = 32_000
_LARGEST_FILE = 25_000_000


@contextlib.contextmanager
def open_console(
    handler: str, options: Mapping[str, Any], approvers: Sequence[str], style: BuiltInStyle, screen: Screen
) -> Iterator["Console"]:
    """Start a bridge with this agent, in a room of the approvers and bob. Leaving deletes its state."""
    if not all(re.fullmatch(r"[\w.@-]+", name) and name not in (BOT, "admin") for name in approvers):
        raise typer.BadParameter(f"give user ids other than {BOT} and admin", param_hint="--approver")
    names = list(dict.fromkeys([*approvers, "bob"]))
    room = InMemoryRoom(_ROOM, BOT, Clock())
    room.members |= {name: name for name in names}
    with temp_folder(Path(tempfile.gettempdir())) as folder, contextlib.ExitStack() as stack:
        agent = {"handler": handler, "users": names, "approvers": approvers, "options": options}
        # Not through `load_config`, where the environment could point it at real state.
        config = Config.model_validate(
            {
                "state_dir": folder,
                "agents": {"demo": agent},
                "rooms": {"demo": {"token": _ROOM, "agent": "demo", "style": style}},
            }
        )
        bridge = InMemoryBridge(config, room, folder)
        try:
            thread = stack.enter_context(BridgeThread(bridge))
        except ConfigError as error:  # its lines point into a file that does not exist
            problems = re.sub(r"(?m)^.*?: agents\.demo\.", "--", str(error))
            raise typer.BadParameter(re.sub(r"(?m)^--options\.?", "--option ", problems)) from None
        yield Console(bridge, thread, names, screen)


class Console:
    """Sends each typed line to the room, and shows what follows. The first of `people` is the one who types.

    Each line waits for all that it sets off, so piped input reads like typed input.
    """

    def __init__(
        self, bridge: InMemoryBridge, thread: BridgeThread, people: Sequence[str], screen: Screen
    ) -> None:
        self._screen = screen
        self._bridge = bridge
        self._thread = thread
        self._room = bridge.room
        self._people = people
        self._you = people[0]
        self._heard: list[RoomEntry] = []
        """The bot's messages, as they were last shown."""

    def run(self) -> None:
        with contextlib.suppress(KeyboardInterrupt, EOFError):
            while (line := self._read()) not in ("/quit", "/exit"):
                try:
                    self._send(line)
                except typer.BadParameter as error:
                    self._screen.say(plain(f"  Not sent: {error}"))
                self._listen()
        print()

    def _read(self) -> str:
        prompt = f"\n{self._you}> "
        if sys.stdin.isatty():
            line = input(prompt).strip()
            self._screen.remember(prompt + plain(line))
        elif raw := sys.stdin.buffer.readline():
            line = raw.decode("utf-8-sig", "replace").strip()
            self._screen.say(prompt + plain(line))
        else:
            raise EOFError
        return line

    def _send(self, line: str) -> None:
        person = self._you
        name, colon, rest = line.partition(":")
        if colon and name in self._people:
            person, line = name, rest.strip()
        command, _, text = line.partition(" ")
        if len(line) > _LONGEST_MESSAGE:
            raise typer.BadParameter(f"Talk takes at most {_LONGEST_MESSAGE:,} characters")
        if reaction := _REACTION.fullmatch(line):
            target = self._proposal(int(reaction["number"]) if reaction["number"] else None)
            if not target:
                raise typer.BadParameter("there is no such proposal to react to")
            emoji = _TYPED_EMOJI.get(reaction["emoji"], reaction["emoji"])
            self._thread.call(lambda _: self._room.react(person, target.id, emoji))
        elif command == "/reply" and text:
            self._post(person, text, reply_to=self._parent_for(text))
        elif command == "/file" and text:
            try:
                path, *caption = shlex.split(text)
            except ValueError:  # an apostrophe in the caption
                path, *caption = text.split()
            content = read_file(Path(path), _LARGEST_FILE)
            self._post(person, " ".join(caption), file=RoomFile(Path(path).name, content))
        elif re.fullmatch(r"/\w*", command):
            self._screen.say(HELP)
        elif line:
            self._post(person, line)

    def _post(
        self, person: str, text: str, reply_to: int | None = None, file: RoomFile | None = None
    ) -> None:
        self._thread.call(lambda _: self._room.post(person, text, reply_to=reply_to, file=file))

    def _parent_for(self, text: str) -> int:
        """The proposal that a decision names, or else the bot's last message."""
        if not self._heard:
            raise typer.BadParameter("the bot has said nothing to reply to")
        decision = read_decision(text)
        return ((decision and self._proposal(decision.number)) or self._heard[-1]).id

    def _proposal(self, number: int | None) -> RoomEntry | None:
        """The newest message that shows this proposal, or any."""
        for message in reversed(self._heard):
            reference = read_reference(message.reference)
            if reference and reference.about == "proposal" and number in (None, reference.number):
                return message
        return None

    def _listen(self) -> None:
        """Show what the bot posts, until it has read the whole room and has nothing left to do."""
        bridge, room = self._bridge, self._room
        while True:
            self._thread.run(bridge.read_room)
            is_settled, entries = self._thread.call(lambda _: (bridge.is_settled, list(room.entries)))
            messages = [entry for entry in entries if not entry.system]
            self._heard = [message for message in messages if message.author == BOT]
            self._screen.show(messages)
            if is_settled:
                return
            self._wait_for_more_than(len(entries))

    def _wait_for_more_than(self, count: int) -> None:
        """Wait until the room has more entries than this, or until none will come."""
        bridge = self._bridge
        self._thread.wait_until(lambda _: len(bridge.room.entries) > count or not bridge.has_work, inf)
