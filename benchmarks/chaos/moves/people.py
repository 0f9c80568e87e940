"""What people do about a request whose proposals move."""

import itertools
import math
import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from benchmarks.chaos.moves.agent import EXPIRES_AFTER, MOVES_AFTER
from benchmarks.chaos.rooms import Room, numbers_in
from benchmarks.server import Server
from talkbridge.common.number_lists import write_numbers
from tests.support.simulator.nextcloud import Account, Message

_ROOMS = 3  # besides the approval room
_TARGET = re.compile(r"\bweb[0-9]+-[a-z]\b")


class Plot(Enum):
    CROSSING = "approved in its first room, at about the time of its move"
    CROSSING_THEN_THERE = "the same, and again in the approval room if it moved"
    LATE_YES = "approved only in the room that it had left"
    BOTH = "approved in both rooms after its move"
    LATE_NO = "denied in the room that it had left, then approved"
    SPLIT_QUORUM = "one of its two approvals in each room"
    EDITED = "edited in the approval room, then approved"
    PARTLY_DENIED = "one of three denied, then all approved after the move"
    PARTLY_EXPIRED = "one of three expired, then all approved after the move"


@dataclass(eq=False)
class Story:
    """One request, with what should and should not come of it. Proposals are given by target."""

    plot: Plot
    room: Room
    targets: list[str]
    request: Message
    numbers: dict[str, int] = field(default_factory=dict)
    approved_at: dict[str, float] = field(default_factory=dict)
    """Just before the first approval was sent that may count."""
    is_approved_there: bool = False
    """Whether such an approval was given in the approval room."""
    is_over: bool = False
    """Whether its people have done all that they will."""


def shown_in(message: Message) -> dict[str, int]:
    """The number of each target that a message of the bot's shows as a proposal."""
    numbers = numbers_in(message, "proposal")
    return dict(zip(_TARGET.findall(message.text), numbers, strict=False))


class People:
    """bob asks, alice and ann approve in every room, and moe moderates."""

    def __init__(self, server: Server, seed: int) -> None:
        self._alice, self._ann, self.bob, self._moe, self.bot = map(
            server.create_user, ("alice", "ann", "bob", "moe", "bot")
        )
        self.approvers = [self._alice, self._ann]
        tokens = server.create_rooms(_ROOMS + 1, self._moe, [*self.approvers, self.bob, self.bot])
        self.rooms = [Room(token, "chat", [self.bob]) for token in tokens]
        self.approval_room = self.rooms[0]
        self.stories: list[Story] = []
        self._random = random.Random(seed)
        self._plots = itertools.cycle(Plot)
        self._playing: dict[Story, Iterator[None]] = {}

    def ask(self) -> Story:
        plot, room = next(self._plots), self._random.choice(self.rooms[1:])
        verbs = ["restart"] * self._random.choice([1, 3])
        if plot is Plot.SPLIT_QUORUM:
            verbs = ["rebuild"] * len(verbs)
        elif plot in (Plot.PARTLY_DENIED, Plot.PARTLY_EXPIRED):
            verbs = ["restart", "flush" if plot is Plot.PARTLY_EXPIRED else "restart", "restart"]
        targets = [f"web{len(self.stories)}-{letter}" for letter in "abc"[: len(verbs)]]
        request = self.bob.post(room.token, ", ".join(map(" ".join, zip(verbs, targets, strict=True))))
        self.stories.append(story := Story(plot, room, targets, request))
        self._playing[story] = self._play(story)
        return story

    def greet(self) -> Callable[[], bool]:
        """Say `help` in every room. The function returned tells whether each has had its answer."""
        said = {room: self.bob.post(room.token, "help").id for room in self.rooms}
        return lambda: all(any(row.parent_id == said[room] for row in room.rows) for room in self.rooms)

    def act(self) -> None:
        """Read the rooms, and take each story as far as it can go now."""
        for room in self.rooms:
            room.read_on()
        for story, steps in self._playing.items():
            story.is_over = next(steps, "ended") is not None

    def copies(self, story: Story, room: Room) -> list[Message]:
        """The bot's messages in the room that show the story's proposals."""
        posts = (row for row in room.rows if row.actor_id == self.bot.id and not row.system)
        return [post for post in posts if shown_in(post).keys() & set(story.targets)]

    def _play(self, story: Story) -> Iterator[None]:
        plot, here, there = story.plot, story.room, self.approval_room
        while len(story.numbers) < len(story.targets):
            yield
            story.numbers = {k: v for copy in self.copies(story, here) for k, v in shown_in(copy).items()}
        seen_at, counting = time.time(), list(story.targets)
        if plot in (Plot.CROSSING, Plot.CROSSING_THEN_THERE):
            yield from _until(seen_at + MOVES_AFTER + self._random.uniform(-1, 1))
            self._approve(story, here, counting)
        elif plot is Plot.SPLIT_QUORUM:
            self._approve(story, here, [], self._ann)
        elif plot is Plot.PARTLY_DENIED:
            self._alice.post(here.token, f"deny {story.numbers[counting.pop(1)]}")
        while not self.copies(story, there):
            yield
        match plot:
            case Plot.CROSSING:
                return
            case Plot.LATE_YES:
                self._approve(story, here, [])
                return
            case Plot.BOTH:
                self._approve(story, here, [], self._ann)
            case Plot.LATE_NO:
                for copy in self.copies(story, here):
                    self._alice.react(here.token, copy.id, "👎")
                counting = []
            case Plot.SPLIT_QUORUM:
                counting = []
            case Plot.EDITED:
                for copy in self.copies(story, there):
                    self._moe.edit(there.token, copy.id, "something harmless")
                counting = []
            case Plot.PARTLY_EXPIRED:
                yield from _until(seen_at + EXPIRES_AFTER)
                del counting[1]
        story.is_approved_there = bool(counting)
        self._approve(story, there, counting)

    def _approve(self, story: Story, room: Room, counting: Sequence[str], who: Account | None = None) -> None:
        """Approve all that the room shows of the story. Only for `counting` may that lead to a run."""
        who, form = who or self._alice, self._random.choice(["reaction", "reply", "numbers"])
        for target in counting:
            story.approved_at[target] = min(story.approved_at.get(target, math.inf), time.time())
        for copy in self.copies(story, room):
            if form == "reaction":
                who.react(room.token, copy.id, "👍")
            elif form == "reply":
                who.post(room.token, "yes", reply_to=copy.id)
            else:
                who.post(room.token, f"go {write_numbers(numbers_in(copy, 'proposal'))}")


def _until(moment: float) -> Iterator[None]:
    while time.time() < moment:
        yield
