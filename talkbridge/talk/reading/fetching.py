"""Asks Nextcloud for what a page's rows need, since the commit that applies them cannot wait for it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

from talkbridge.access import Access
from talkbridge.store import Store
from talkbridge.store.proposals import ApprovalRule
from talkbridge.talk.client.room_lookup import RoomLookup
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.decisions import RoomDecisions
from talkbridge.talk.deciding.intents import IntentResolver
from talkbridge.talk.languages import languages_of
from talkbridge.talk.reading.meaning import (
    Meaning,
    MemberChanged,
    MessageChanged,
    PersonMessage,
    Reaction,
    ReactionRemoved,
)
from talkbridge.talk.reading.pending import other_rooms_of
from talkbridge.talk.reading.relay import Relay
from talkbridge.talk.styles import style_of


@dataclass(slots=True)
class Fetched:
    """What was fetched for one page, apart from accounts and groups, which `Access` keeps."""

    other_rooms: dict[int, Set[str | None]] = field(default_factory=dict)
    """For the id of each `pending`, the other rooms whose proposals its answer may list."""
    removed_reactions: Sequence[int] = ()
    """The ids of the reactions that gave an approval, and are gone."""


class Fetcher:
    """Loads accounts, groups and reactions for all that a row could turn out to be: step 2 in `inbox.py`."""

    def __init__(
        self,
        store: Store,
        access: Access,
        session: Session,
        intents: IntentResolver,
        decisions: RoomDecisions,
        relay: Relay,
        lookup: RoomLookup,
    ) -> None:
        self._store = store
        self._access = access
        self._session = session
        self._intents = intents
        self._decisions = decisions
        self._relay = relay
        self._lookup = lookup

    async def hear(self, token: str, agent: str, meanings: Sequence[Meaning]) -> list[Meaning]:
        """The meanings, with each message that may be for the bot read again in its writer's language."""
        messages = filter(None, map(_message_for_us, meanings))
        languages = await languages_of({each.row.actor for each in messages}, token, self._access)
        runbooks = self._access.config.agents[agent].runbook_names
        heard: list[Meaning] = []
        for meaning in meanings:
            if message := _message_for_us(meaning):
                message = message.heard_in(languages[message.row.actor], runbooks)
                heard.append(
                    replace(meaning, edited=message) if isinstance(meaning, MessageChanged) else message
                )
            else:
                heard.append(meaning)
        return heard

    async def fetch(self, token: str, agent: str, meanings: Sequence[Meaning]) -> Fetched:
        """Fetch for these rows of the agent's room. Raises `TalkError`."""
        fetched, accounts = Fetched(), self._access.accounts
        askers: set[str] = set()
        deciders: set[tuple[str, ApprovalRule]] = set()
        for meaning in meanings:
            match meaning:
                case MemberChanged(user=str(user)):
                    accounts.recheck(user)
                case MemberChanged():
                    accounts.recheck_all_in(token)
                case MessageChanged(edited=PersonMessage() as edited):
                    deciders |= await self._load_sender(token, agent, edited, askers)
                case PersonMessage(row=row) | Reaction(row=row):
                    if row.actor_type == "users":
                        if self._is_request(token, agent, meaning):
                            self._access.locales.prefetch(row.actor)
                        at = self._session.monotonic(row.timestamp)
                        await accounts.note_message(row.actor, token, row.id, at)
                    deciders |= await self._load_sender(token, agent, meaning, askers)
                    if self._asks_for_pending(token, meaning):
                        fetched.other_rooms[row.id] = await other_rooms_of(
                            row.actor, token, self._store, self._access, self._lookup
                        )
        read: set[str] = set()  # each user's groups are read once, however many decisions the page has
        for user, rule in deciders:
            if await self._access.load_approver(user, rule, fresh=user not in read):
                read.add(user)
        if any(isinstance(meaning, ReactionRemoved) for meaning in meanings):
            fetched.removed_reactions = await self._decisions.find_removed_reactions(token)
        return fetched

    async def _load_sender(
        self, token: str, agent: str, meaning: PersonMessage | Reaction, askers: set[str]
    ) -> set[tuple[str, ApprovalRule]]:
        """Load whether the sender may ask. Returns (sender, rule) for each proposal they may decide.

        `askers` are those who have been loaded for this page, and the sender joins them.
        """
        user, proposals = meaning.row.actor, self._intents.candidates(token, meaning)
        if isinstance(meaning, PersonMessage):
            proposals += self._relay.subjects(token, meaning.row)
        may_be_for_us = isinstance(meaning, PersonMessage) and (
            meaning.is_addressed or meaning.wording.command or meaning.wording.numbers
        )
        if may_be_for_us or proposals:
            # A skipped message is never read again, so nobody is turned away on their cached groups.
            fresh = user not in askers and not self._access.may_ask(user, agent, token)
            await self._access.load_asker(user, agent, token, fresh=fresh)
            askers.add(user)
        return {(user, proposal.rule.in_room(token)) for proposal in proposals}

    def _is_request(self, token: str, agent: str, meaning: PersonMessage | Reaction) -> bool:
        return (
            isinstance(meaning, PersonMessage)
            and meaning.is_addressed
            and self._access.may_ask(meaning.row.actor, agent, token)
        )

    def _asks_for_pending(self, token: str, meaning: PersonMessage | Reaction) -> bool:
        return (
            isinstance(meaning, PersonMessage)
            and meaning.wording.command == "pending"
            and style_of(self._access.rooms, token).answers_commands
            and self._access.may_ask_in(meaning.row.actor, token)
        )


def _message_for_us(meaning: Meaning) -> PersonMessage | None:
    """The person's message that the row is or edits, if the bot may answer it."""
    message = meaning.edited if isinstance(meaning, MessageChanged) else meaning
    return message if isinstance(message, PersonMessage) and message.may_be_answered else None
