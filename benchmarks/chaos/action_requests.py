"""People who set reminders and have files and events written, each in their direct chat, and the verdict."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

import httpx

from benchmarks.chaos.agent import Wish
from benchmarks.chaos.rooms import Room, numbers_in, target_in
from benchmarks.chaos.transcript import chat_ending
from benchmarks.server import Server
from talkbridge.talk.client.multistatus import xml_body
from tests.support.saying import contains, saying, starts
from tests.support.simulator.nextcloud import Account, Message

_PEOPLE = 12
_MOST_TRIES = 4  # of someone who is told that it was not done
_FIRST_SUBJECT = 1_000_000  # above all of the crowd's
_AHEAD = (2, 20)  # seconds, so that a reminder outlasts a life or two
_IGNORED = 0.2  # of the writes, which nobody approves
_ALL_EVENTS = xml_body(
    "c:calendar-query",
    '<d:prop><c:calendar-data/></d:prop><c:filter><c:comp-filter name="VCALENDAR">'
    '<c:comp-filter name="VEVENT"/></c:comp-filter></c:filter>',
)


class Verdict(Enum):
    FIRED = "fired once"
    NOT_SET = "not set, and its asker told"
    TOLD_LOST = "lost in a rollback, and its asker told"
    WRITTEN = "written once"
    NOT_WRITTEN = "not written, and not shown as done"
    IN_DOUBT = "shown as unknown or unverified"
    # The rest are faults.
    OWED = "owed"
    DOUBLED = "doubled"
    MISREPORTED = "misreported"


_NOT_DONE = (Verdict.NOT_SET, Verdict.TOLD_LOST, Verdict.NOT_WRITTEN)


@dataclass
class ActionRequest:
    room: Room
    wish: Wish
    subject: str
    request: int
    is_wanted: bool
    tries_left: int
    approval: int | None = None
    """The id of its newest `go`."""
    is_over: bool = False


def _ending_of(proposal: Message, room: Room) -> str | None:
    """How the room says that it ended. One that ran but could not be verified counts as unknown."""
    [number] = numbers_in(proposal, "proposal")
    shown = [proposal, *(row for row in room.rows if number in numbers_in(row, "ending"))]
    ending = next(filter(None, map(chat_ending, shown)), None)
    is_unverified = any(contains(post.text, saying("execution.ran_unverified")) for post in shown)
    return "unknown" if ending == "failed" and is_unverified else ending


class ActionRequests:
    def __init__(self, server: Server, bot: Account, reminders: int, writes: int, seed: int) -> None:
        self._url, self._bot, self._random = server.url, bot, random.Random(seed)
        self._script = [Wish.REMIND] * reminders
        self._script += itertools.islice(itertools.cycle([Wish.SAVE, Wish.BOOK]), writes)
        self._random.shuffle(self._script)
        self.people = [server.create_user("owner") for _ in range(min(_PEOPLE, len(self._script)))]
        self.rooms = [Room(person.direct_chat(bot), "chat", [person]) for person in self.people]
        for person in self.people:
            bot.direct_chat(person)  # Talk adds the second member only then, or at the first message
        self._total = len(self._script)
        self._asked: list[ActionRequest] = []

    def ask(self, share: float) -> None:
        """Ask until this share of all the reminders and writes has been asked for."""
        while len(self._script) > max(1 - share, 0) * self._total:
            room, wish = self._random.choice(self.rooms), self._script.pop()
            is_wanted = wish is Wish.REMIND or self._random.random() >= _IGNORED
            self._ask(room, wish, is_wanted=is_wanted, tries=_MOST_TRIES)

    def decide(self) -> None:
        """Approve each wanted one whose proposal has appeared, and ask again for each that has failed.

        After a write, a reminder has a proposal too.
        """
        waiting = [asked for asked in self._asked if asked.is_wanted and not asked.is_over]
        for room in {asked.room for asked in waiting}:
            if any(row.system == "message_edited" for row in room.read_on()):
                room.read_again()
        for asked in waiting:
            if (proposal := self._proposal(asked)) and self._needs_approval(asked, proposal):
                go = f"go {numbers_in(proposal, 'proposal')[0]}"
                asked.approval = asked.room.askers[0].post(asked.room.token, go).id
            verdict = self._judge(asked, copies=0)  # an asker goes by the room alone
            asked.is_over = verdict is not Verdict.OWED
            if verdict in _NOT_DONE and asked.tries_left:
                self._ask(asked.room, asked.wish, is_wanted=True, tries=asked.tries_left)

    def verdicts(self) -> Iterator[tuple[ActionRequest, Verdict]]:
        """What became of each, by its room and by what Nextcloud holds."""
        for room in self.rooms:
            room.read_again()
        held = {room: self._held_by(room.askers[0]) for room in self.rooms}
        for asked in self._asked:
            yield asked, self._judge(asked, held[asked.room][asked.subject])

    def _ask(self, room: Room, wish: Wish, *, is_wanted: bool, tries: int) -> None:
        subject = f"web{_FIRST_SUBJECT + len(self._asked)}"
        text = f"{wish} {subject} {time.time() + self._random.uniform(*_AHEAD)}"
        request = room.askers[0].post(room.token, text).id
        self._asked.append(ActionRequest(room, wish, subject, request, is_wanted, tries - 1))

    def _needs_approval(self, asked: ActionRequest, proposal: Message) -> bool:
        """Whether it has had no `go`, or is still open after one that a wrong date had refused as expired."""
        return not asked.approval or (
            not _ending_of(proposal, asked.room)
            and any(
                row.parent_id == asked.approval and contains(row.text, saying("refusal.expired"))
                for row in asked.room.rows
            )
        )

    def _judge(self, asked: ActionRequest, copies: int) -> Verdict:
        return self._judge_reminder(asked) if asked.wish is Wish.REMIND else self._judge_write(asked, copies)

    def _judge_reminder(self, asked: ActionRequest) -> Verdict:
        posts = self._posts_about(asked)
        if fired := [post for post in posts if post.text.startswith("⏰")]:
            return Verdict.FIRED if len(fired) == 1 else Verdict.DOUBLED
        if any(contains(row.text, saying("reminders.lost")) for row in self._replies_to(asked)):
            return Verdict.TOLD_LOST
        if any(contains(post.text, saying("reminders.will_say")) for post in posts):
            return Verdict.OWED
        if not (proposal := self._proposal(asked)):
            return Verdict.NOT_SET if self._is_told_of_a_failure(asked) else Verdict.OWED
        match _ending_of(proposal, asked.room):
            case None | "done":
                return Verdict.OWED
            case "unknown":
                return Verdict.IN_DOUBT
        return Verdict.NOT_SET

    def _judge_write(self, asked: ActionRequest, copies: int) -> Verdict:
        if copies > 1:
            return Verdict.DOUBLED
        if not (proposal := self._proposal(asked)) and not self._is_told_of_a_failure(asked):
            return Verdict.OWED
        if not proposal or not asked.is_wanted:
            return Verdict.MISREPORTED if copies else Verdict.NOT_WRITTEN
        match _ending_of(proposal, asked.room):
            case None:
                return Verdict.OWED
            case "unknown":
                return Verdict.IN_DOUBT
            case "done":
                return Verdict.WRITTEN if copies else Verdict.MISREPORTED
        return Verdict.MISREPORTED if copies else Verdict.NOT_WRITTEN

    def _is_told_of_a_failure(self, asked: ActionRequest) -> bool:
        words = (saying("task_answer.failed"), saying("recovery.forgotten"), saying("skipped.too_old"))
        return any(starts(row.text, each) for row in self._replies_to(asked) for each in words)

    def _replies_to(self, asked: ActionRequest) -> list[Message]:
        return [row for row in asked.room.rows if row.parent_id == asked.request and not row.system]

    def _posts_about(self, asked: ActionRequest) -> list[Message]:
        posts = (row for row in asked.room.rows if row.actor_id == self._bot.id and not row.system)
        return [post for post in posts if target_in(post.text) == asked.subject]

    def _proposal(self, asked: ActionRequest) -> Message | None:
        return next((post for post in self._posts_about(asked) if numbers_in(post, "proposal")), None)

    def _held_by(self, person: Account) -> Counter[str]:
        """How many files and events the person has with each subject."""
        headers = {"Authorization": f"Bearer {person.app_password}", "Depth": "1"}
        headers["Content-Type"] = "application/xml"
        with httpx.Client(base_url=f"{self._url}/remote.php/dav/", headers=headers, trust_env=False) as http:
            listing = xml_body("d:propfind", "<d:prop><d:getetag/></d:prop>")
            files = http.request("PROPFIND", f"files/{person.id}/", content=listing, timeout=60)
            events = http.request(
                "REPORT", f"calendars/{person.id}/personal/", content=_ALL_EVENTS, timeout=60
            )
        names = files.raise_for_status().text.split("href>")
        titles = events.text.split("SUMMARY:")[1:]  # a new account may have no calendar yet
        return Counter(map(target_in, [*names, *titles]))
