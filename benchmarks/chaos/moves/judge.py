"""Judges a run of moves by the rooms and the agent's ledger."""

import itertools
import math
from collections import Counter, defaultdict
from enum import Enum

from benchmarks.chaos.agent import EVIDENCE, result_for
from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.moves.people import People, Story, shown_in
from benchmarks.chaos.rooms import Room, numbers_in
from benchmarks.chaos.upsets import Cause, Upsets
from talkbridge.talk.styles.batch_formats import ended_in
from talkbridge.talk.styles.chat_formats import shows_an_ending
from tests.support.saying import contains, saying
from tests.support.simulator.nextcloud import Message


class MoveFault(Enum):
    DOUBLED = "Doubled posts"
    TWICE = "Actions run twice"
    UNAPPROVED = "Actions run unapproved, or after a deny"
    WRONG_ROOM = "Actions run on an approval in a room that they had left"
    OUT_OF_ORDER = "Actions run out of order"
    LEAKED = "Evidence or results shown in the approval room"
    NEVER_RAN = "Approved actions that did not run, with no upset to blame"
    NO_ENDING = "Proposals approved in the approval room that show no ending there"


class MoveJudgement:
    def __init__(self, people: People, ledger: Ledger, upsets: Upsets) -> None:
        self.faults: defaultdict[MoveFault, list[str]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self._people = people
        self._upsets = upsets
        self._runs: defaultdict[str, list[float]] = defaultdict(list)
        for entry in ledger.entries("action"):
            self._runs[entry.subject].append(entry.at)
        for room in people.rooms:
            room.read_again()
            references = Counter(post.reference for post in self._posts(room))
            for reference in (each for each, count in references.items() if count > 1):
                self.faults[MoveFault.DOUBLED].append(reference)
        for post in self._posts(people.approval_room):
            if EVIDENCE in post.text or any(result_for(target) in post.text for target in self._runs):
                self.faults[MoveFault.LEAKED].append(str(post))
        for story in people.stories:
            for target in story.targets:
                self._judge(story, target)

    def _judge(self, story: Story, target: str) -> None:
        there, number, runs = self._people.approval_room, story.numbers.get(target, 0), self._runs[target]
        copies = [post for post in self._posts(there) if number in numbers_in(post, "proposal")]
        alike = [
            copies,
            [post for post in self._posts(story.room) if target in shown_in(post)],
            [post for post in self._posts(story.room) if result_for(target) in post.text],
            [post for post in self._posts(there) if _reports_a_run(post, target)],
        ]
        ahead = itertools.takewhile(lambda each: each != target, story.targets)
        is_approved = target in story.approved_at
        is_due = is_approved and (story.is_approved_there or not self._people.copies(story, there))
        met = {cause for cause in Cause if self._upsets.between(cause, story.request.timestamp, math.inf)}
        # After a rollback half-way through a batch, the rest stay open.
        may_stay_open = Cause.ROLLBACK in met and len(story.targets) > 1 and not runs
        found = {
            MoveFault.DOUBLED: any(len(posts) > 1 for posts in alike),
            MoveFault.TWICE: len(runs) > 1,
            MoveFault.UNAPPROVED: any(at < story.approved_at.get(target, math.inf) for at in runs),
            MoveFault.WRONG_ROOM: runs and copies and not story.is_approved_there,
            MoveFault.OUT_OF_ORDER: runs and any(at > runs[0] for each in ahead for at in self._runs[each]),
            MoveFault.NEVER_RAN: is_due and not runs and not met,
            MoveFault.NO_ENDING: is_due and copies and not may_stay_open and not self._has_ended(number),
        }
        for fault in filter(found.get, found):
            self.faults[fault].append(f"proposal {number} ({story.plot.value}, {target})")
        if number:
            self.counts[f"{'moved' if copies else 'stayed'} and {'ran' if runs else 'did not run'}"] += 1

    def _has_ended(self, number: int) -> bool:
        """Whether the approval room shows the proposal's ending."""
        for post in self._posts(self._people.approval_room):
            shown = numbers_in(post, "proposal")
            is_edited = shown == [number] and post.edited_by and shows_an_ending(post.text)
            if is_edited or number in numbers_in(post, "ending") or (shown and number in ended_in(post.text)):
                return True
        return False

    def _posts(self, room: Room) -> list[Message]:
        return [row for row in room.rows if row.actor_id == self._people.bot.id and not row.system]


def _reports_a_run(post: Message, target: str) -> bool:
    lines = post.text.splitlines()
    return any(target in line and contains(line, saying("escalation.ran_elsewhere")) for line in lines)
