"""The commands that the bridge answers itself: `help`, `pending`, `new` and `stop`, and a feature's own."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from talkbridge.access import Access
from talkbridge.boundary import Runner, Traits
from talkbridge.common.number_lists import write_numbers
from talkbridge.config import AgentConfig
from talkbridge.core.descriptions import headline
from talkbridge.core.questions import asked_before
from talkbridge.core.tasks import Tasks
from talkbridge.language import Message, Text
from talkbridge.language.typed import in_english
from talkbridge.store import Store
from talkbridge.store.audience import EVERYONE, Audience
from talkbridge.store.operations import React, ReplyContent, Send
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import NewTask
from talkbridge.talk.reading.meaning import PersonMessage, Wording
from talkbridge.talk.reading.pending import pending_list
from talkbridge.talk.styles import style_of
from talkbridge.talk.styles.base import NOTED
from talkbridge.talk.styles.escaping import escape_markdown
from talkbridge.talk.styles.normalising import normalise
from talkbridge.talk.styles.phrases import LONGEST_COMMAND, CommandName, read_command


@dataclass(frozen=True, slots=True, kw_only=True)
class FeatureCommand:
    """Words that the bridge answers itself where a feature is on. Elsewhere they reach the agent."""

    words: str
    """A pattern for the whole message, in lower case with single spaces, such as `cancel r(\\d+)`.

    It is in English. The catalogues' `[typed_command]` translates its first words.
    """
    is_on: Callable[[AgentConfig], bool]
    run: Callable[..., Text | None]
    """Called with the `NewTask` and the pattern's groups, in the page's transaction. None says nothing."""
    help: Message | None = None
    """Its sentence in the answer to `help`."""
    is_private: bool = False
    """Whether its answer is for the sender alone."""
    is_replayed: bool = False
    """Whether it is run again, in silence, if a restored store has forgotten it. It must only erase."""


@dataclass(frozen=True, slots=True)
class RoomCommand:
    name: CommandName | FeatureCommand
    chats: Sequence[str]
    """The sender's chat here with each agent, since the room may have had another when they asked."""
    number: int | None = None
    """For a `stop` that is only about the request that made this proposal."""
    arguments: Sequence[str | None] = ()


class RoomCommands:
    """Finds the command in a person's message, and carries it out."""

    def __init__(self, store: Store, access: Access, tasks: Tasks, runner: Runner) -> None:
        self._store = store
        self._access = access
        self._tasks = tasks
        self._runner = runner
        self._features: list[FeatureCommand] = []

    def register(self, command: FeatureCommand) -> None:
        self._features.append(command)

    def find(self, message: PersonMessage, room: str, agent: str) -> RoomCommand | None:
        """The command that this message is, if any.

        An asker cannot deny their own proposal from outside its room, so their `deny N`, `stop N` or
        bare "no" is taken as a `stop`.
        """
        wording, row = message.wording, message.row
        chats = [row.chat(room, each) for each in self._access.config.agents]
        phrase, number = wording.phrase, wording.stop_number
        if number is None and phrase and phrase.verb == "deny" and phrase.exact:
            number = phrase.number
        if number is not None:
            return (
                RoomCommand("stop", chats, number) if number in self._numbers_elsewhere(room, chats) else None
            )
        if message.is_addressed and wording.bare_answer == "deny" and self._numbers_elsewhere(room, chats):
            latest = self._store.tasks.latest_in_chat(row.chat(room, agent))
            if latest and not latest.settled:  # otherwise the "no" may be about something said since
                return RoomCommand("stop", chats)
        if wording.command:
            command = RoomCommand(wording.command, chats)
            return None if self._is_for_the_agent(command, wording, room) else command
        is_for_the_bot = message.is_addressed or message.has_slash
        if is_for_the_bot and len(wording.text) <= LONGEST_COMMAND and not wording.is_runbook:
            for feature in self._features_of(agent):
                translated = in_english(wording.text, wording.language) or ""
                if match := re.fullmatch(feature.words, _bare(wording.text)) or re.fullmatch(
                    feature.words, translated
                ):
                    return RoomCommand(feature, chats, arguments=match.groups())
        return None

    def _is_for_the_agent(self, command: RoomCommand, wording: Wording, room: str) -> bool:
        """Whether it is a word for stop from a language that is not its writer's, with nothing to stop."""
        if command.name != "stop" or read_command(wording.text, wording.language, borrows=False):
            return False
        proposals = self._store.proposals
        is_running = any(each.room == room for each in proposals.in_state("running"))
        return not (self.has_work(command) or is_running or proposals.unbegun_in(room))

    def _features_of(self, agent: str) -> list[FeatureCommand]:
        return [each for each in self._features if each.is_on(self._access.config.agents[agent])]

    def replay(self, command: RoomCommand, request: NewTask) -> None:
        """Carry out a command that was answered before a restore, if what it erased may have come back."""
        if isinstance(command.name, FeatureCommand) and command.name.is_replayed:
            command.name.run(request, *command.arguments)

    def has_work(self, command: RoomCommand) -> bool:
        """Whether the command's sender has a request here that has not ended."""
        return any(self._store.tasks.unsettled_in_chat(chat) for chat in command.chats)

    def run(
        self,
        command: RoomCommand,
        request: NewTask,
        *,
        is_addressed: bool = True,
        other_rooms: Set[str | None] = frozenset(),
    ) -> bool:
        """Carry out and answer the command. Returns False if the message is for the agent after all.

        `other_rooms` are those whose proposals `pending` may list too.
        """
        room, chat, user, message_id = request.room, request.chat, request.user, request.message_id
        assert room
        assert chat
        assert user
        assert message_id
        answers_commands = style_of(self._access.rooms, room).answers_commands
        traits = self._runner.traits.get(request.agent)
        if (asked := asked_before(request, self._store)) and asked.choice:  # the agent offered this very word
            return False
        is_private = bool(other_rooms)  # someone may join before it is sent, so that is checked again then
        answer: Text | None
        if isinstance(command.name, FeatureCommand):
            answer, is_private = command.name.run(request, *command.arguments), command.name.is_private
        elif command.name == "stop" and self._stop(command):
            answer = Message("room_command.stopping")
            if answers_commands:
                self._store.posts.add(room, React(message_id, NOTED))
                # The reaction alone would say that an action which runs on has stopped too.
                answer = None if command.number else self._still_running(room, command.chats)
        elif command.name == "all":  # in any style, since the agent might answer "Done!"
            numbers = write_numbers(each.number for each in self._store.proposals.open_in(room))
            if not (numbers or is_addressed):
                return False
            answer = _all_needs_a_reply(numbers)
        elif not (answers_commands and is_addressed):
            return False
        elif command.name == "stop":
            answer = (
                self._still_running(room, command.chats)
                or self._others_running(room, user)
                or Message("room_command.nothing_to_stop")
            )
        elif command.name == "new":
            self._store.tasks.forget_chat(chat, message_id)
            answer = Message("room_command.forgotten")
        elif command.name == "pending":
            answer = pending_list(user, {room, *other_rooms}, self._store, self._access)
        elif traits and traits.description:
            answer = _help(traits, self._features_of(request.agent))
        else:
            return False
        if answer:
            audience = Audience.only(user) if is_private else EVERYONE
            self._store.posts.add(room, Send(ReplyContent(answer), message_id), audience=audience)
        return True

    def _stop(self, command: RoomCommand) -> bool:
        """Call off the sender's work in each of their chats here, and return whether there was any."""
        stopped = [self._tasks.stop(chat, command.number) for chat in command.chats]
        return any(stopped)

    def _numbers_elsewhere(self, room: str, chats: Sequence[str]) -> list[int]:
        return [proposal.number for proposal in self._unended(chats) if proposal.room != room]

    def _unended(self, chats: Sequence[str]) -> list[StoredProposal]:
        tasks = [task for chat in chats for task in self._store.tasks.unsettled_in_chat(chat)]
        return [
            each for task in tasks for each in self._store.proposals.of_task(task.id) if not each.ended_at
        ]

    def _still_running(self, room: str, chats: Sequence[str]) -> Message | None:
        """How to stop the sender's action that has begun, if there is one. A bare `stop` does not."""
        if not (running := [each for each in self._unended(chats) if each.state == "running"]):
            return None
        latest = running[-1]
        if latest.room == room:
            return Message("room_command.begun", number=latest.number)
        if title := self._access.rooms.title(latest.room):
            return Message("room_command.begun_in", number=latest.number, room=escape_markdown(title))
        return Message("room_command.begun_elsewhere", number=latest.number)

    def _others_running(self, room: str, user: str) -> Message | None:
        """How to stop each action of this room's that is running, if the user may stop any."""
        lines = [
            Message("room_command.running_line", action=headline(each), command=f"stop {each.number}")
            for each in self._store.proposals.in_state("running")
            if each.room == room and self._access.may_decide(user, each.rule)
        ]
        return Message("room_command.others_running", lines=lines) if lines else None


def _all_needs_a_reply(numbers: str) -> Message:
    """The answer to a `go all` or `deny all` that replies to no proposal. `numbers` are the open ones."""
    if not numbers:
        return Message("room_command.all_with_none_open")
    return Message("room_command.all_needs_a_reply", go=f"go {numbers}", deny=f"deny {numbers}")


def _bare(text: str) -> str:
    """A message without the case, the marks and the spaces that people put around a command."""
    return " ".join(normalise(text).text.split()).lstrip(" /*_`").rstrip(" *_`.,;:!?")


def _help(traits: Traits, features: Sequence[FeatureCommand]) -> Message:
    examples = [f"- {escape_markdown(example)}" for example in traits.examples]
    listed = Message("room_command.examples", examples=examples) if examples else ""
    own = Message("joined.spaces", parts=[each.help for each in features if each.help]) if features else ""
    return Message("room_command.help", paragraphs=[traits.description, listed, own])
