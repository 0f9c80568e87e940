"""`go N` and `deny N`: what only Talk can tell about a decision. The core has the other rules."""

from dataclasses import replace

from talkbridge.bells import Bell
from talkbridge.core import Core, Decision, Refusal, Refused
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.rooms import WaitingDecision
from talkbridge.talk.deciding.copies import Copies
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.messages import Message
from talkbridge.talk.server.session import Session
from talkbridge.talk.styles.conventions import Command, parse_command, proposal_line

_EDITED = "An edited message does not count."


class Decisions:
    def __init__(self, core: Core, session: Session, copies: Copies) -> None:
        self._core = core
        self._store = core.store
        self._session = session
        self._client = Client(session)
        self._copies = copies
        self.added = Bell()

    def receive(self, room: str, message: Message, *, swept: bool = False) -> bool:
        """Return whether the message is a decision. An approval that may count waits for `confirm`."""
        decision = self._read(room, message)
        if not decision:
            return False
        self._store.rooms.take_as_decision(room, message.id)
        if swept and decision.verb == "approve":  # what followed it has been acted on already
            decision = replace(decision, objection="That reached me out of order. Send it again.")
        if decision.verb == "approve" and not self._core.proposals.refusal(decision):
            self._store.rooms.add_decision(room, message.id, decision.number, decision.user)
            self.added.notify()
        else:
            decide(self._core, decision)
        return True

    def receive_edit(self, room: str, edited: Message) -> None:
        """A message that is edited into a decision is refused."""
        decision = self._read(room, edited)
        if decision and self._store.rooms.take_as_decision(room, edited.id):
            decide(self._core, replace(decision, objection=_EDITED))

    async def confirm(self, waiting: WaitingDecision) -> None:
        """Decide on a `go` as it and its proposal stand now. Catch up with the room first."""
        room, number = waiting.room, waiting.number
        copies = self._copies.ids(number)
        found = await self._client.find(room, [waiting.message_id, *copies])
        with self._store.transaction():
            self._store.rooms.remove_decision(room, waiting.message_id)
            self._copies.inspect(number, copies, found)
            message = found.get(waiting.message_id)
            decision = self._read(room, message) if message and message.is_said else None
            if not decision or decision.number != number or decision.verb != "approve":
                decision = Decision(
                    number=number,
                    verb="approve",
                    user=waiting.user,
                    channel="talk",
                    at=self._core.clock.now(),
                    room=room,
                    message_id=waiting.message_id,
                    objection="That message was changed or deleted.",
                )
            decide(self._core, decision)
            self._copies.repost(room)

    def _read(self, room: str, message: Message) -> Decision | None:
        command = parse_command(message.text(addressed_to=self._session.user_id))
        if not command:
            return None
        proposal = self._store.proposals.get(command.number)
        if proposal and proposal.room != room:
            proposal = None
        live = proposal and (not proposal.ended_at or proposal.is_confirmed_by(command.phrase))
        if command.phrase and not live:
            return None  # "go 5 miles north"
        return Decision(
            number=command.number,
            verb=command.verb,
            user=message.actor,
            channel="talk",
            at=message.timestamp - self._session.connection.skew,
            room=room,
            message_id=message.id,
            phrase=command.phrase,
            objection=self._objection(command, message, proposal) if proposal else None,
        )

    def _objection(self, command: Command, message: Message, proposal: StoredProposal) -> str | None:
        number, copies = proposal.number, self._copies.ids(proposal.number)
        if message.actor_type != "users":
            return "Only a signed-in user can decide."
        if message.editor:
            return _EDITED
        if message.has_object:
            return "A caption does not count."
        if command.verb == "deny":
            return None  # whatever words follow: when in doubt, do not run
        if not copies or message.id < copies[0]:
            return "That was sent before the proposal."
        if proposal_line(proposal):
            return f"To approve it, send only: go {number}" if command.phrase else None
        # Snag posts whatever is dictated, but never as a reply, so this cannot be done by voice.
        if message.parent and message.parent.id in copies and proposal.is_confirmed_by(command.phrase):
            return None
        return f"That one needs a reply to its card, saying: go {number} {proposal.confirm_phrase}"


def decide(core: Core, decision: Decision) -> None:
    """Decide, and answer a refusal or a denial in the room. An approval is answered by its result."""
    assert decision.room
    in_doubt = False
    try:
        proposal = core.proposals.decide(decision)
        answer = f"Denied: {proposal.title}." if decision.verb == "deny" else None
    except Refused as refused:
        # The approver may well have meant that deny, and a `go` may be waiting.
        in_doubt = decision.verb == "deny" and refused.refusal is Refusal.OBJECTION
        lead = "Not run:" if decision.verb == "approve" else "Not denied:"
        answer = f"{'Withdrawn, to be safe.' if in_doubt else lead} {refused}"
    if answer and core.roster.config.is_listed(decision.user, decision.room):
        core.store.posts.add(decision.room, "reply", answer, reply_to=decision.message_id)
    if in_doubt:
        core.proposals.withdraw(decision.number, "a deny for it was in doubt.")
