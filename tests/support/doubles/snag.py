"""A model of the Snag client, written from its published conventions for Talk agents and nothing else.

Where those are silent, the model takes the reading that is hardest on an agent: it trims white space,
ends a line at anything that `str.splitlines` does, and lets anyone's message open or close a proposal.
"""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from tests.support.simulator.nextcloud import Account, Message

IGNORED_PREFIXES = ("agent-card:", "agent-confirm:")
WINDOW = 100  # rows, of every kind
APPROVAL_TIMEOUT = 20

_NUMBER = "(?P<number>[0-9]{1,6})"
_PROPOSAL = (
    _NUMBER + r": (?P<action>{text}) for (?P<target>\S+) - (?P<evidence>{text})\. "
    r"Verify: (?P<verification>{text})\. Reply go (?P=number)"
)
_GREEDY_PROPOSAL = re.compile(_PROPOSAL.replace("{text}", ".+"), re.DOTALL)
_LAZY_PROPOSAL = re.compile(_PROPOSAL.replace("{text}", ".+?"), re.DOTALL)
_NUMBERED = re.compile(_NUMBER + ":")
_GO = re.compile(r"go\s+" + _NUMBER, re.IGNORECASE)


@dataclass(frozen=True)
class SpokenProposal:
    number: int
    action: str
    target: str
    evidence: str
    verification: str
    message_id: int = 0


def parse_proposal(text: str, greedy: bool = True, message_id: int = 0) -> SpokenProposal | None:
    """The parts of a proposal line. The conventions do not say which " for " ends the action: try both."""
    match = (_GREEDY_PROPOSAL if greedy else _LAZY_PROPOSAL).fullmatch(text.strip())
    if not match:
        return None
    number, action, target, evidence, verification = match.groups()
    return SpokenProposal(int(number), action, target, evidence, verification, message_id)


def go_number(text: str) -> int | None:
    match = _GO.fullmatch(text.strip())
    return int(match["number"]) if match else None


def outcome_number(text: str) -> int | None:
    """N, for a message that starts `N:` and is not a proposal."""
    match = _NUMBERED.match(text.strip())
    return int(match["number"]) if match and not parse_proposal(text) else None


def is_go(text: str) -> bool:
    return go_number(text) is not None


def is_outcome_line(text: str) -> bool:
    return outcome_number(text) is not None


def open_proposals(messages: Iterable[Message]) -> dict[int, SpokenProposal]:
    """The proposals that no later message closes, by number, oldest first."""
    still_open: dict[int, SpokenProposal] = {}
    for message in sorted(messages, key=lambda message: message.id):
        if message.system:
            continue
        for closed in (go_number(message.text), outcome_number(message.text)):
            if closed is not None:
                still_open.pop(closed, None)
        if proposal := parse_proposal(message.text, message_id=message.id):
            still_open.pop(proposal.number, None)
            still_open[proposal.number] = proposal
    return still_open


def reply_to(messages: Iterable[Message], id: int, user: str, bot: str | None = None) -> Message | None:
    """The answer to message `id`, which `user` posted: the first plain reply, from `bot` if one is set."""
    replies = (
        message
        for message in messages
        if message.parent_id == id
        and message.type == "comment"
        and not message.system
        and message.actor_id != user
        and bot in (None, message.actor_id)
        and not message.reference.startswith(IGNORED_PREFIXES)
    )
    return min(replies, key=lambda message: message.id, default=None)


def notice_lines(message: Message) -> list[str]:
    """The lines of a standalone message that Snag announces. A card's prefix does not excuse it."""
    if message.parent_id is not None or message.system:
        return []
    lines = (line.strip() for line in message.text.splitlines())
    return [line for line in lines if line.startswith("Done:") or line.endswith("more done.")]


class Snag:
    """Snag, signed in as `account` and linked to one room from now on. Times are in seconds."""

    def __init__(self, account: Account, token: str, bot: str | None = None) -> None:
        self.account = account
        self.token = token
        self._bot = bot
        self._linked_at = max((message.id for message in account.history(token, WINDOW)), default=0)

    def say(self, text: str) -> Message:
        return self.account.post(self.token, text, reference=secrets.token_hex(32))

    def hear(self, message: Message, timeout: float = 30) -> str | None:
        """The answer to something said, or None if there is none in time."""
        for later in self.account.follow(self.token, message.id, timeout):
            if reply_to([later], message.id, self.account.id, self._bot):
                return later.text
        return None

    def ask(self, text: str, timeout: float = 30) -> str | None:
        return self.hear(self.say(text), timeout)

    def approve(self, number: int) -> str | None:
        return self.ask(f"go {number}", APPROVAL_TIMEOUT)

    def proposals(self) -> dict[int, SpokenProposal]:
        return open_proposals(self.account.history(self.token, WINDOW))

    def wait_for_proposal(self, timeout: float = 30) -> SpokenProposal:
        """The newest open proposal, once there is one; AssertionError if none comes in time."""
        window = self.account.history(self.token, WINDOW)
        later = self.account.follow(self.token, window[-1].id if window else 0, timeout)
        while not (proposals := open_proposals(window[-WINDOW:])):
            message = next(later, None)
            if message is None:
                raise self._nothing("open proposal", timeout)
            window.append(message)
        return list(proposals.values())[-1]

    def notices(self) -> list[str]:
        """Every notice line since the room was linked."""
        return list(self._notices(timeout=0))

    def wait_for_notice(self, containing: str = "", timeout: float = 30) -> str:
        """The first such notice line since the room was linked; AssertionError if none comes in time."""
        for line in self._notices(timeout):
            if containing in line:
                return line
        raise self._nothing(f"notice containing {containing!r}", timeout)

    def _notices(self, timeout: float) -> Iterable[str]:
        for message in self.account.follow(self.token, self._linked_at, timeout):
            if message.actor_id != self.account.id:
                yield from notice_lines(message)

    def _nothing(self, what: str, timeout: float) -> AssertionError:
        return AssertionError(f"no {what} within {timeout:g} s\n{self.account.transcript(self.token)}")
