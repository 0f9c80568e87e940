"""All that the bot has put in the rooms, sorted by what it is about."""

from collections import defaultdict
from typing import NamedTuple

from benchmarks.chaos.crowd import Crowd
from benchmarks.chaos.rooms import number_in, numbers_in, target_in
from talkbridge.talk.styles.batch_formats import ended_in
from tests.support.doubles import snag
from tests.support.saying import contains, saying, starts
from tests.support.simulator.nextcloud import Message

# The first that fits counts. "stale" may have the label of "denied", and then only its approvers tell.
_CHAT_ENDINGS = [
    ("stale", saying("outcome_post.with_approvers", label=saying("outcome_label.stale"))),
    *(
        (state, saying(f"outcome_label.{state}"))
        for state in ("done", "failed", "unknown", "denied", "stale", "expired", "withdrawn")
    ),
]


class Ending(NamedTuple):
    state: str
    at: int


class Transcript:
    """A post that the bot has deleted is still here: someone may have heard it."""

    def __init__(self, crowd: Crowd) -> None:
        rows = [row for room in crowd.rooms for row in room.rows if row.actor_id == crowd.bot.id]
        self.posts = [row for row in rows if not row.system]
        self.room_of = {row.id: room.token for room in crowd.rooms for row in room.rows}
        # By the message that they follow:
        self.traces: defaultdict[int | None, list[Message]] = defaultdict(list)
        self.replies: defaultdict[int | None, list[Message]] = defaultdict(list)
        self.files: defaultdict[int | None, list[Message]] = defaultdict(list)
        self.cards: defaultdict[int | None, list[Message]] = defaultdict(list)
        self.noted = {row.parent_id for row in rows if row.system == "reaction" and row.text == "✅"}
        # By target:
        self.proposals: defaultdict[str, list[Message]] = defaultdict(list)
        self.closed_unused: set[str] = set()
        """In Snag style, a proposal that is called off or expires before it is posted gets only this line."""
        # By number:
        self.endings: defaultdict[int, list[Ending]] = defaultdict(list)
        self.results: defaultdict[int, list[Message]] = defaultdict(list)
        self.shown_as_ended: set[int] = set()
        """Those whose ending or result is in any message, even one that is about several."""
        for row in rows:
            self.traces[row.parent_id].append(row)
        for post in self.posts:
            self._sort(post)

    def _sort(self, post: Message) -> None:
        shown = numbers_in(post, "proposal")
        ended = ended_in(post.text) if len(shown) > 1 else shown if shown and chat_ending(post) else ()
        self.shown_as_ended.update(ended, numbers_in(post, "ending"))
        if number := number_in(post, "proposal"):
            self.proposals[target_in(post.text)].append(post)
            if state := chat_ending(post):
                edits = [row for row in self.traces[post.id] if row.system == "message_edited"]
                self.endings[number].append(Ending(state, (edits or [post])[-1].timestamp))
        elif number := snag.outcome_number(post.text) or 0:
            self.endings[number].append(Ending(post.text.split()[1], post.timestamp))
            if _is_called_off(post) or post.text.split()[1] == "expired":
                self.closed_unused.add(target_in(post.text))
        elif number := number_in(post, "ending"):
            if state := chat_ending(post):
                self.endings[number].append(Ending(state, post.timestamp))
            else:
                self.results[number].append(post)
        elif "file" in post.parameters:
            self.files[post.parent_id].append(post)
        elif not post.reference.startswith(snag.IGNORED_PREFIXES):
            self.replies[post.parent_id].append(post)
        else:
            self.cards[post.parent_id].append(post)


def _is_called_off(outcome_line: Message) -> bool:
    """The line ends with its reason in brackets, and without the reason's full stop."""
    return contains(outcome_line.text.removesuffix(")") + ".", saying("closure.called_off"))


def chat_ending(post: Message) -> str | None:
    last_line = post.text.splitlines()[-1]
    return next((state for state, lead in _CHAT_ENDINGS if starts(last_line, lead)), None)
