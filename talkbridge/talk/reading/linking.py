"""Links a room: gives it its first cursor. Nothing that was said before that point is run."""

import structlog

from talkbridge.access.rooms import Rooms
from talkbridge.core.proposals import Proposals
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.rooms import LinkedRoom, MatchedRoom
from talkbridge.talk.client.models import LastMessage, Room, Row
from talkbridge.talk.client.ocs import OcsClient, Page
from talkbridge.talk.client.session import Session
from talkbridge.talk.reading.matching import AWAITED_AFTER, MATCHED_AFTER
from talkbridge.talk.styles.lookalikes import spent_number
from talkbridge.talk.styles.phrases import read_decision
from talkbridge.talk.styles.references import read_reference

log = structlog.get_logger()

_MOST_PAGES = 25  # of history, in the search for the bot's joining


class RoomLinker:
    """Chooses the row that a room is read from, when it is first served and when the bot rejoins it."""

    def __init__(self, store: Store, rooms: Rooms, proposals: Proposals, session: Session) -> None:
        self._store = store
        self._rooms = rooms
        self._proposals = proposals
        self._session = session
        self._client = OcsClient(session)
        self._first_seen: dict[str, LastMessage] = {}

    def note_start(self, room: Room) -> None:
        """Remember an unlinked room's newest message, so that what is said until its first read is run."""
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
        is_whole = not (page.may_have_more or page.unreadable) and last.id in (row.id for row in page.rows)
        return page if is_whole else None

    async def link(self, token: str, whole: Page | None) -> Page:
        """Link the room, and return its newest page. `whole` is what `read_whole` returned.

        A listed room starts at its newest row. A matched room, or a listed one that the bot joins only
        later, starts where the bot joined.
        """
        newest = Page(whole.rows[::-1], [], None) if whole else await self._client.history(token)
        ids = [message.id for message in newest.rows] or [newest.cursor or 0]
        if matched := self._rooms.by_match(token):
            start: int | None = await self._start_of_matched(matched, newest)
        elif token in (awaited := self._store.fact(AWAITED_AFTER) or {}):
            room = await self._client.room(token)
            if room.remote_server:  # it stays unlinked, and the next room list refuses it
                return newest
            if room.match == "direct":
                self._rooms.direct.add(token)
            start = await self._find_joining(token, newest, room.last_read_message, awaited[token])
        else:
            start = _before_news(newest, self._first_seen.get(token))
        self._first_seen.pop(token, None)
        with self._store.transaction():
            if self._rooms.get(token) and not self._store.rooms.get(token):  # two reads may overlap
                for message in newest.rows:  # its history runs nothing, but its numbers are used up
                    self._store.proposals.skip_number(self._number_used_by(message))
                cursor, after = (ids[0], max(ids)) if start is None else (start, start)
                self._store.rooms.link(token, cursor=cursor, after=after, newest_at=newest.newest_at)
        return newest

    async def follow_rejoining(self, token: str, pages: list[Page]) -> bool:
        """Return whether these rows show the bot rejoining a matched room, and if so link it again there."""
        joins = [row.id for page in pages for row in page.rows if self._is_join_or_leave(row)]
        matched, linked = self._rooms.by_match(token), self._store.rooms.get(token) if joins else None
        if not matched or not linked or max(joins) <= linked.linked_after:
            return False
        newest = await self._client.history(token)
        start = max(await self._start_of_matched(matched, newest), *joins)
        with self._store.transaction():
            if self._store.rooms.get(token) == linked:  # two reads may overlap
                self._count_missed(token, [row for page in pages for row in page.rows if row.id < start])
                # A deletion or a deny may be among the rows that are skipped.
                self._store.erasure.erase_room(token)
                self._store.rooms.unlink(token)
                self._store.rooms.link(token, cursor=start, after=start, newest_at=newest.newest_at)
                self._withdraw_all(token, Message("withdrawn_in_room.rejoined"))
        return True

    def rewind(self, room: LinkedRoom, page: Page) -> None:
        """Go back to the last row that a restored Nextcloud still has: it is using the later ids again."""
        shared = [row.id for row in page.rows if row.timestamp <= room.newest_at]
        log.warning("message ids went back", room=self._rooms.label(room.token))
        with self._store.transaction():
            cursor = max(shared, default=(page.cursor or 1) - 1)
            self._store.rooms.rewind(room.token, cursor)
            self._store.posts.drop_replies_after(room.token, cursor)
            self._withdraw_all(room.token, Message("withdrawn_in_room.server_restored"))
            self._store.tasks.forget_ids_after(room.token, cursor)
            self._store.posts.forget_ids_after(room.token, cursor)
            self._store.relays.forget_ids_after(room.token, cursor)
            self._store.reminders.forget_ids_after(room.token, cursor)

    def _withdraw_all(self, token: str, reason: Message) -> None:
        for proposal in self._store.proposals.open_in(token):
            self._proposals.withdraw(proposal.number, reason)

    def _count_missed(self, token: str, rows: list[Row]) -> None:
        """Record the requests among these rows as skipped, for `status` to report."""
        bot, room = self._session.user_id, self._rooms.get(token)
        for row in rows:
            is_request = row.is_said and room and row.is_for(bot, room.respond) and row.actor != bot
            if is_request and not self._store.rooms.has_seen(token, row.id):
                self._store.rooms.skip(token, row.id, "while_out")

    async def _start_of_matched(self, room: MatchedRoom, page: Page) -> int:
        matched_after = (self._store.fact(MATCHED_AFTER) or {}).get(room.kind, 0)
        return await self._find_joining(room.token, page, room.last_read, matched_after)

    async def _find_joining(self, token: str, page: Page, last_read: int, served_from: int) -> int:
        """The id of the last row before the bot joined the room, or before the config had it served.

        It searches back from the newest `page`. `last_read` is the bot's read marker.
        """
        has_posted = False  # posting moves the read marker, which then no longer shows the joining
        for _ in range(_MOST_PAGES):
            for row in page.rows:
                has_posted |= row.actor == self._session.user_id and not row.system_message
                if (
                    row.id <= served_from
                    or self._is_join_or_leave(row)
                    or (row.id <= last_read and not has_posted)
                ):
                    return row.id
            older = await self._client.history(token, page.cursor) if page.cursor else page
            if older.cursor in (None, page.cursor):
                return 0
            page = older
        return page.cursor or 0

    def _is_join_or_leave(self, row: Row) -> bool:
        """Whether the row says that the bot joined or left. By its own choice, it is only the actor."""
        if row.system_message not in ("user_added", "user_removed"):
            return False
        return bool(row.parameters.get("user", {}).get("id", row.actor) == self._session.user_id)

    def _number_used_by(self, message: Row) -> int:
        reference = read_reference(message.reference_id)
        text = message.text(addressed_to=self._session.user_id)
        return (reference and reference.number) or spent_number(text, read_decision(text))


def _before_news(newest: Page, first_seen: LastMessage | None) -> int | None:
    """The last row before anything that was said after the message `first_seen`, if anything was."""
    if first_seen is None:
        return None
    news = [
        row.id
        for row in newest.rows
        if row.is_said and (row.id > first_seen.id if first_seen.id else row.timestamp > first_seen.timestamp)
    ]
    if not news:
        return None
    return max((row.id for row in newest.rows if row.id < min(news)), default=first_seen.id or min(news) - 1)
