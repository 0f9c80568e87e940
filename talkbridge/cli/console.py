"""The demo's console: the real daemon on one side of the simulator, and a person on the other."""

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

from talkbridge._simulator import Account, HttpError, Message, Nextcloud, TalkSimulator
from talkbridge.cli.screen import BOT, Screen
from talkbridge.cli.terminal import plain
from talkbridge.cli.trial import read_file
from talkbridge.config import Config, ConfigError
from talkbridge.config.sections import Style
from talkbridge.daemon import Bridge
from talkbridge.daemon.thread import BridgeThread
from talkbridge.store.drafts import draft_folder
from talkbridge.talk.styles.phrases import read_decision
from talkbridge.talk.styles.references import read_reference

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
_ROWS_WATCHED = 200  # for edits and reactions
_LONGEST_MESSAGE = 32_000
_LARGEST_FILE = 25_000_000


@contextlib.contextmanager
def open_console(
    handler: str, options: Mapping[str, Any], approvers: Sequence[str], style: Style, screen: Screen
) -> Iterator["Console"]:
    if not all(re.fullmatch(r"[\w.@-]+", name) and name not in (BOT, "admin") for name in approvers):
        raise typer.BadParameter(f"give user ids other than {BOT} and admin", param_hint="--approver")
    names = list(dict.fromkeys([*approvers, "bob"]))
    with (
        draft_folder(Path(tempfile.gettempdir())) as folder,
        TalkSimulator() as simulator,
        Nextcloud(simulator.url, *simulator.admin) as nextcloud,
        contextlib.ExitStack() as stack,
    ):
        people = {name: nextcloud.sign_in(name, simulator.add_user(name)) for name in names}
        account = {"url": simulator.url, "user": BOT, "app_password": simulator.add_user(BOT)}
        room = simulator.add_room("demo", [*names, BOT])
        agent = {"handler": handler, "users": names, "approvers": approvers, "options": options}
        # Not through `load_config`, where the environment could point it at a real server or state.
        config = Config.model_validate(
            {
                "nextcloud": account,
                "state_dir": folder,
                "agents": {"demo": agent},
                "rooms": {"demo": {"token": room, "agent": "demo", "style": style}},
            }
        )
        try:
            bridge = stack.enter_context(BridgeThread(config))
        except ConfigError as error:  # its lines point into a file that does not exist
            problems = re.sub(r"(?m)^.*?: agents\.demo\.", "--", str(error))
            raise typer.BadParameter(re.sub(r"(?m)^--options\.?", "--option ", problems)) from None
        yield Console(bridge, room, people, screen)


class Console:
    """Each line waits for all that it sets off, so piped input reads like typed input."""

    def __init__(
        self, bridge: BridgeThread, room: str, people: Mapping[str, Account], screen: Screen
    ) -> None:
        self._screen = screen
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
                    self._screen.say(plain(f"  Not sent: {error}"))
                self._listen()
        print()

    def _read(self) -> str:
        prompt = f"\n{self._you.id}> "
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
            person, line = self._people[name], rest.strip()
        command, _, text = line.partition(" ")
        if len(line) > _LONGEST_MESSAGE:
            raise typer.BadParameter(f"Talk takes at most {_LONGEST_MESSAGE:,} characters")
        if reaction := _REACTION.fullmatch(line):
            target = self._proposal(int(reaction["number"]) if reaction["number"] else None)
            if not target:
                raise typer.BadParameter("there is no such proposal to react to")
            person.react(self._room, target.id, _TYPED_EMOJI.get(reaction["emoji"], reaction["emoji"]))
        elif command == "/reply" and text:
            person.post(self._room, text, reply_to=self._parent_for(text))
        elif command == "/file" and text:
            try:
                path, *caption = shlex.split(text)
            except ValueError:  # an apostrophe in the caption
                path, *caption = text.split()
            content = read_file(Path(path), _LARGEST_FILE)
            person.share_file(self._room, Path(path).name, content, " ".join(caption))
        elif re.fullmatch(r"/\w*", command):
            self._screen.say(HELP)
        elif line:
            person.post(self._room, line)

    def _parent_for(self, text: str) -> int:
        """The proposal that a decision names, or else the bot's last message."""
        if not self._heard:
            raise typer.BadParameter("the bot has said nothing to reply to")
        decision = read_decision(text)
        return ((decision and self._proposal(decision.number)) or self._heard[-1]).id

    def _proposal(self, number: int | None) -> Message | None:
        """The newest message that shows this proposal, or any."""
        for message in reversed(self._heard):
            reference = read_reference(message.reference)
            if reference and reference.about == "proposal" and number in (None, reference.number):
                return message
        return None

    def _listen(self) -> None:
        """Show what the bot posts, until it has read the whole room and has nothing left to do."""
        while True:
            done = self._bridge.call(self._is_done)
            messages = list(self._you.follow(self._room, self._seen, timeout=0))
            if done and not messages:
                return
            if messages:
                self._seen = messages[-1].id
                self._show_room(len(messages) + _ROWS_WATCHED)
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

    def _show_room(self, rows: int) -> None:
        said = [row for row in self._you.history(self._room, rows) if not row.system]
        said = [message for message in said if message.id <= self._seen]
        self._heard = [message for message in said if message.actor_id == BOT]
        self._screen.show(said, self._you.download)
