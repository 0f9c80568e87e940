"""The demo's terminal chat: the real daemon on one side of the simulator, and a person on the other."""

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

from talkbridge._simulator import TalkSimulator
from talkbridge._simulator.nextcloud import Account, HttpError, Message, Nextcloud
from talkbridge.cli.trial import read_file
from talkbridge.config import Config, ConfigError
from talkbridge.daemon import Bridge
from talkbridge.embedded import BridgeThread
from talkbridge.talk.styles.phrases import read_decision
from talkbridge.talk.styles.references import CARD
from talkbridge.talk.styles.snag import imitated_number

HELP = """\
  TEXT                   ask the agent
  go N, deny N           decide on a proposal
  /reply go N PHRASE     approve a decision card
  /reply TEXT            quote the bot's last message
  /file PATH [CAPTION]   share a file
  bob: ...               do any of these as bob
  /quit                  leave, as Ctrl-D does"""

_BOT = "bot"
_LONGEST_MESSAGE = 32_000
_LARGEST_FILE = 25_000_000


@contextlib.contextmanager
def open_chat(handler: str, options: Mapping[str, Any], approvers: Sequence[str]) -> Iterator["Chat"]:
    if not all(re.fullmatch(r"[\w.@-]+", name) and name not in (_BOT, "admin") for name in approvers):
        raise typer.BadParameter(f"give user ids other than {_BOT} and admin", param_hint="--approver")
    names = list(dict.fromkeys([*approvers, "bob"]))
    with (
        tempfile.TemporaryDirectory(prefix="talkbridge-") as folder,
        TalkSimulator() as simulator,
        Nextcloud(simulator.url, *simulator.admin) as nextcloud,
        contextlib.ExitStack() as stack,
    ):
        people = {name: nextcloud.sign_in(name, simulator.add_user(name)) for name in names}
        account = {"url": simulator.url, "user": _BOT, "app_password": simulator.add_user(_BOT)}
        room = simulator.add_room("demo", [*names, _BOT])
        agent = {"handler": handler, "users": names, "approvers": approvers, "options": options}
        # Not through `load_config`, where the environment could point it at a real server or state.
        config = Config.model_validate(
            {
                "nextcloud": account,
                "state_dir": folder,
                "agents": {"demo": agent},
                "rooms": {"demo": {"token": room, "agent": "demo"}},
            }
        )
        try:
            bridge = stack.enter_context(BridgeThread(config))
        except ConfigError as error:  # its lines point into a file that does not exist
            problems = re.sub(r"(?m)^.*?: agents\.demo\.", "--", str(error))
            raise typer.BadParameter(re.sub(r"(?m)^--options\.?", "--option ", problems)) from None
        yield Chat(bridge, room, people)


class Chat:
    """Each line waits for all that it sets off, so piped input reads like typed input."""

    def __init__(self, bridge: BridgeThread, room: str, people: Mapping[str, Account]) -> None:
        self._bridge = bridge
        self._room = room
        self._people = people
        self._you = next(iter(people.values()))
        self._seen = 0
        self._heard: list[Message] = []

    def run(self) -> None:
        with contextlib.suppress(KeyboardInterrupt, EOFError):
            while (line := self._read()) not in ("/quit", "/exit"):
                try:
                    self._send(line)
                except (typer.BadParameter, HttpError) as error:
                    print(f"  Not sent: {error}")
                self._listen()
        print()

    def _read(self) -> str:
        prompt = f"\n{self._you.id}> "
        if sys.stdin.isatty():
            return input(prompt).strip()
        if not (raw := sys.stdin.buffer.readline()):
            raise EOFError
        line = raw.decode("utf-8-sig", "replace").strip()
        print(prompt + line, flush=True)
        return line

    def _send(self, line: str) -> None:
        person = self._you
        name, colon, rest = line.partition(":")
        if colon and name in self._people:
            person, line = self._people[name], rest.strip()
        command, _, text = line.partition(" ")
        if len(line) > _LONGEST_MESSAGE:
            raise typer.BadParameter(f"Talk takes at most {_LONGEST_MESSAGE:,} characters")
        if command == "/reply" and text:
            person.post(self._room, text, reply_to=self._parent_for(text))
        elif command == "/file" and text:
            try:
                path, *caption = shlex.split(text)
            except ValueError:  # an apostrophe in the caption
                path, *caption = text.split()
            content = read_file(Path(path), _LARGEST_FILE)
            person.share_file(self._room, Path(path).name, content, " ".join(caption))
        elif re.fullmatch(r"/\w*", command):
            print(HELP)
        elif line:
            person.post(self._room, line)

    def _parent_for(self, text: str) -> int:
        """The card that a `go` names, or else the bot's last message."""
        command = read_decision(text)
        cards = [heard for heard in self._heard if command and imitated_number(heard.text) == command.number]
        if not self._heard:
            raise typer.BadParameter("the bot has said nothing to reply to")
        return (cards or self._heard)[-1].id

    def _listen(self) -> None:
        """Show what the bot posts, until it has read the whole room and has nothing left to do."""
        while True:
            done = self._bridge.call(self._is_done)
            messages = list(self._you.follow(self._room, self._seen, timeout=0))
            if done and not messages:
                return
            for message in messages:
                self._seen = message.id
                if message.actor_id == _BOT and not message.system:
                    self._show(message)
            self._bridge.wait_until(
                lambda bridge: self._is_done(bridge) or self._cursor(bridge) > self._seen, inf
            )

    def _is_done(self, bridge: Bridge) -> bool:
        store = bridge.core.store
        busy = store.rooms.with_decisions() or store.posts.rooms_waiting() or not bridge.core.is_idle
        return not busy and self._cursor(bridge) >= self._seen

    def _cursor(self, bridge: Bridge) -> int:
        room = bridge.core.store.rooms.get(self._room)
        return room.cursor if room else 0

    def _show(self, message: Message) -> None:
        self._heard.append(message)
        aside = message.silent
        label = "card" if message.reference.startswith(CARD) else "bot"
        text = f"{label:>5} | " + message.text.replace("\n", "\n      | ")
        typer.secho(text, dim=aside, bold=not aside and not message.parent_id)
