"""Chooses where a room is first read from. What lies before that point is never run."""

from talkbridge.core import Core
from talkbridge.store.rooms import MatchedRoom
from talkbridge.talk.client.models import LastMessage, Room, Row
from talkbridge.talk.client.ocs import OcsClient, Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import used_number
from talkbridge.talk.styles.references import read_reference

_RULES = "matched after"  # for each `match`, the newest message on the server when it was first loaded
_AWAITED = "awaited after"  # the same for each listed room that the bot was not in
_MOST_PAGES = 25


class Linking:
    def __init__(self, core: Core, session: Session) -> None:
        self._store = core.store
        self._proposals = core.proposals
        self._rooms = core.access.rooms
        self._session = session
        self._client = OcsClient(session)
        self._first_seen: dict[str, LastMessage] = {}

    def take_in(self, listed: list[Room], *, full: bool) -> None:
        """Serve the rooms of a room list that a `match` covers. A full list also shows which are gone."""
        self._note_direct(listed)
        with self._store.transaction():
            if full:
                self._follow_rules(listed)
                self._note_absent(listed)
                for token in self._rooms.matched.keys() - {room.token for room in listed}:
                    self._lose(token)
            rules = self._store.fact(_RULES) or {} if self._rooms.rules else {}
            for room in listed:
                kind = room.match
                is_new = room.token not in self._rooms.tokens and room.token not in self._rooms.matched
                if (
                    is_new
                    and room.has_people
                    and kind in rules
                    and kind in self._rooms.rules
                    and not room.remote_server
                ):
                    self._take_in(room, kind, rules[kind])

    def note_start(self, room: Room) -> None:
        """A room may wait long for its first read. What is said there from now on is not history."""
        newest = room.last_message
        self._first_seen[room.token] = newest if newest.id else LastMessage(timestamp=room.last_activity)

    async def read_whole(self, token: str) -> Page | None:
        """All the rows of a matched direct chat, oldest first, if one page holds them.

        Such a chat is usually new, and then this one read finds both its start and its first request.
        """
        matched, last = self._rooms.by_match(token), self._first_seen.get(token)
        if not (matched and matched.kind == "direct" and last and last.id):
            return None
        page = await self._client.read(token, 0)
        is_whole = not (page.may_have_more or page.unreadable) and last.id in (
            row.id for row in page.messages
        )
        return page if is_whole else None

    async def link(self, token: str, whole: Page | None) -> Page:
        """Link the room, and return its newest page.

        A listed room starts at its newest row, unless the bot joins it only later.
        """
        newest = Page(whole.messages[::-1], [], None) if whole else await self._client.history(token)
        ids = [message.id for message in newest.messages] or [newest.cursor or 0]
        if matched := self._rooms.by_match(token):
            start: int | None = await self._matched_joining(matched, newest)
        elif token in (awaited := self._store.fact(_AWAITED) or {}):
            room = await self._client.room(token)
            if room.remote_server:  # it stays unlinked, and the next room list refuses it
                return newest
            self._note_direct([room])
            start = await self._joining(token, newest, room.last_read_message, awaited[token])
        else:
            start = _before_news(newest, self._first_seen.get(token))
        self._first_seen.pop(token, None)
        with self._store.transaction():
            if self._rooms.get(token) and not self._store.rooms.get(token):  # two reads may overlap
                for message in newest.messages:  # its history runs nothing, but its numbers are spent
                    self._store.proposals.skip_number(self._spent_by(message))
                cursor, after = (ids[0], max(ids)) if start is None else (start, start)
                self._store.rooms.link(token, cursor=cursor, after=after, newest_at=newest.newest_at)
        return newest

    async def follow_rejoining(self, token: str, pages: list[Page]) -> bool:
        """If these new rows show that the bot has been out of a matched room, move on to its return."""
        moves = [row.id for page in pages for row in page.messages if self._moves_us(row)]
        matched, linked = self._rooms.by_match(token), self._store.rooms.get(token) if moves else None
        if not matched or not linked or max(moves) <= linked.linked_after:
            return False
        newest = await self._client.history(token)
        start = max(await self._matched_joining(matched, newest), *moves)
        with self._store.transaction():
            if self._store.rooms.get(token) == linked:  # two reads may overlap
                self._count_missed(token, [row for page in pages for row in page.messages if row.id < start])
                self._store.erasure.erase_room(token)  # deletions may be among the rows skipped
                self._store.rooms.unlink(token)
                self._store.rooms.link(token, cursor=start, after=start, newest_at=newest.newest_at)
                for proposal in self._store.proposals.open_in(token):  # a deny may be among the rows skipped
                    self._proposals.withdraw(proposal.number, "I was out of this room for a while.")
        return True

    def _count_missed(self, token: str, rows: list[Row]) -> None:
        bot, room = self._session.user_id, self._rooms.get(token)
        for row in rows:
            is_request = row.is_said and room and row.is_for(bot, room.respond) and row.actor != bot
            if is_request and not self._store.rooms.has_seen(token, row.id):
                self._store.rooms.skip(token, row.id, "while_out")

    def _follow_rules(self, listed: list[Room]) -> None:
        known = self._store.fact(_RULES) or {}
        newest = _newest_in(listed)
        rules = {kind: known.get(kind, newest) for kind in self._rooms.rules}
        if rules != known:
            self._store.set_fact(_RULES, rules)
        for room in list(self._rooms.matched.values()):
            if room.kind not in rules:
                self._rooms.remove_matched(room.token)

    def _lose(self, token: str) -> None:
        """A matched room was deleted, or the bot is out of it and cannot see what is deleted there."""
        if self._rooms.by_match(token):
            self._rooms.remove_matched(token)
            self._store.erasure.erase_room(token)

    def _note_direct(self, rooms: list[Room]) -> None:
        self._rooms.direct.update(room.token for room in rooms if room.match == "direct")

    def _note_absent(self, listed: list[Room]) -> None:
        known, newest = self._store.fact(_AWAITED) or {}, _newest_in(listed)
        absent = self._rooms.listed.keys() - {room.token for room in listed}
        awaited = {
            token: known.get(token, newest)
            for token in absent | (known.keys() & self._rooms.listed.keys())
            if not self._store.rooms.get(token)
        }
        if awaited != known:
            self._store.set_fact(_AWAITED, awaited)

    def _take_in(self, room: Room, kind: str, rule_from: int) -> None:
        self._store.rooms.unlink(room.token)  # it may have been listed once
        self._rooms.add_matched(MatchedRoom(room.token, kind, room.last_read_message))
        newest = room.last_message
        if newest.id and newest.id <= rule_from:  # nothing has been said since, so no read is needed
            self._store.rooms.link(room.token, cursor=newest.id, after=newest.id, newest_at=newest.timestamp)

    async def _matched_joining(self, room: MatchedRoom, page: Page) -> int:
        rule_from = (self._store.fact(_RULES) or {}).get(room.kind, 0)
        return await self._joining(room.token, page, room.last_read, rule_from)

    async def _joining(self, token: str, page: Page, last_read: int, served_from: int) -> int:
        """The last row before the bot joined the room, or before the config had it served."""
        has_posted = False  # posting moves the read marker, which then no longer shows the joining
        for _ in range(_MOST_PAGES):
            for row in page.messages:
                has_posted |= row.actor == self._session.user_id and not row.system_message
                if row.id <= served_from or self._moves_us(row) or (row.id <= last_read and not has_posted):
                    return row.id
            older = await self._client.history(token, page.cursor) if page.cursor else page
            if older.cursor in (None, page.cursor):
                return 0
            page = older
        return page.cursor or 0

    def _moves_us(self, row: Row) -> bool:
        """Whether the row says that the bot joined or left. One who does so by choice is only the actor."""
        if row.system_message not in ("user_added", "user_removed"):
            return False
        return bool(row.parameters.get("user", {}).get("id", row.actor) == self._session.user_id)

    def _spent_by(self, message: Row) -> int:
        reference = read_reference(message.reference_id)
        return (reference and reference.number) or used_number(message.text(self._session.user_id))


def _newest_in(listed: list[Room]) -> int:
    return max((room.last_message.id or 0 for room in listed if not room.remote_server), default=0)


def _before_news(newest: Page, first_seen: LastMessage | None) -> int | None:
    """The last row before anything that was said after the message `first_seen`, if anything was."""
    if first_seen is None:
        return None
    news = [
        row.id
        for row in newest.messages
        if row.is_said and (row.id > first_seen.id if first_seen.id else row.timestamp > first_seen.timestamp)
    ]
    if not news:
        return None
    return max(
        (row.id for row in newest.messages if row.id < min(news)), default=first_seen.id or min(news) - 1
    )
