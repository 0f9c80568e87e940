"""Reading, posting, editing and deleting."""

import re
from dataclasses import replace

from tests.support.simulator.calls import BLANKS, TALK, Answer, Call, Endpoints, Refusal, Wait
from tests.support.simulator.files import File
from tests.support.simulator.rooms import Edit, Member, NothingNew, Room, RoomType, Row, Timeline

MAX_LENGTH = 32_000  # code points
MAX_REFERENCE = 64  # bytes
MAX_PAGE = 200
MAX_WAIT = 30
NOTHING_NEW_SECONDS = 30
EDITABLE_SECONDS = 24 * 60 * 60

_COMMAND = re.compile("/[^/ ]")

CHAT = TALK + "/v1/chat/{token}"

endpoints = Endpoints()


@endpoints.on("GET", CHAT, "read")
def read(call: Call) -> Answer | Wait:
    room, member = call.as_reader()
    future = call.number("lookIntoFuture")
    cursor = max(call.number("lastKnownMessageId", 0), 0)
    limit = max(min(call.number("limit", 100), MAX_PAGE), 1 if call.talk.version >= 22 else 0)
    inclusive = bool(call.number("includeLastKnown", 0))
    seconds = min(call.number("timeout", MAX_WAIT), MAX_WAIT) if future else 0
    if future and call.number("setReadMarker", 1) == 1 and cursor > member.last_read:
        member.last_read = cursor
        call.talk.touch(member)
    if future and call.number("markNotificationsAsRead", 1):
        call.talk.inboxes[member.actor].mark_read(room)

    def page() -> Answer | None:
        if future:
            rows = _news(call, room, cursor, limit, inclusive)
        else:
            rows = _timeline(call, room).before(cursor, limit, inclusive)
        if not rows:
            return None
        view = call.view(room, own_reactions=True)
        # Hidden rows count toward the limit and move the cursor, so a page can be empty.
        messages = [view.message(row) for row in rows if view.shows(row)]
        return Answer(messages, headers={"X-Chat-Last-Given": str(rows[-1].id), **_common_read(room)})

    def nothing() -> Answer:
        if call.number("lastCommonReadId", 0) not in (0, room.last_common_read):
            return Answer(headers=_common_read(room))
        return Answer(status=304)

    return page() or (Wait(room, seconds, page, nothing) if seconds > 0 else nothing())


@endpoints.on("POST", CHAT, "post")
def post(call: Call) -> Answer:
    room, member = call.as_writer()
    text = _valid_text(call, call.refusal(400, "message"))
    reply_to, thread_id = call.number("replyTo", 0), _thread_id(call)
    if reply_to:
        if not is_replyable(call, room, reply_to):
            raise call.refusal(400, "reply-to")
    elif thread_id and thread_id not in room.threads:
        raise call.refusal(400, "reply-to")
    if member.actor.type == "guests" and (name := call.text("actorDisplayName", "")):
        room.guest_names[member.actor.id] = name
    row = call.talk.add_row(
        room,
        member.actor,
        text=_as_stored(text),
        type="command" if call.talk.version < 22 and _COMMAND.match(text) else "comment",
        parent_id=reply_to or thread_id,
        is_reply=bool(reply_to),
        reference=reference_of(call),
        silent=call.flag("silent"),
    )
    if call.talk.version >= 22 and not row.parent_id and (title := call.text("threadTitle", "")):
        call.talk.start_thread(room, row, title)
    # The answer echoes what was sent, not what was kept, and has a parent only if that was asked for.
    return _written(call, room, replace(row, text=text, parent_id=reply_to), 201)


@endpoints.on("PUT", CHAT + "/{id:int}", "edit")
def edit(call: Call) -> Answer:
    room, member = call.as_writer()
    row = _own_or_moderated(call, room, member)
    if row.timestamp < call.talk.now() - EDITABLE_SECONDS:
        raise Refusal(400, data={"error": "age"})
    row.text = _as_stored(_valid_text(call, Refusal(400, data={"error": "message"})))
    row.edit = Edit(member.actor, call.talk.now())
    return _changed(call, room, row, "message_edited")


@endpoints.on("DELETE", CHAT + "/{id:int}", "delete")
def delete(call: Call) -> Answer:
    room, member = call.as_writer()
    row = _own_or_moderated(call, room, member)
    room.rows.uncount(row)
    row.type, row.deleted_by = "comment_deleted", member.actor
    if row.file:
        _unshare(call, room, row.file)
    row.text, row.edit, row.file, row.reactions = "", None, None, None
    return _changed(call, room, row, "message_deleted")


@endpoints.on("DELETE", CHAT, "delete")
def clear_history(call: Call) -> Answer:
    room = call.as_moderator()
    if room.read_only:
        raise Refusal(403)
    room.rows, room.threads, room.shared = Timeline(), {}, set()
    for member in room.members.values():
        member.last_read = member.last_mention = member.last_direct_mention = 0
    return _written(call, room, call.talk.add_event(room, call.actor, "history_cleared"), 200)


def reference_of(call: Call) -> str:
    try:
        return call.text("referenceId", "").encode()[:MAX_REFERENCE].decode().strip(BLANKS)
    except UnicodeError:  # cut inside a character
        raise call.refusal(400, "message") from None


def is_replyable(call: Call, room: Room, row_id: int) -> bool:
    row = room.rows.get(row_id)
    return row is not None and call.view(room).is_replyable(row)


def _thread_id(call: Call) -> int:
    return call.number("threadId", 0) if call.talk.version >= 22 else 0


def _timeline(call: Call, room: Room) -> Timeline:
    if not (thread_id := _thread_id(call)):
        return room.rows
    return room.threads[thread_id].rows if thread_id in room.threads else Timeline()


def _news(call: Call, room: Room, cursor: int, limit: int, inclusive: bool) -> list[Row]:
    cached, now = call.talk.settings.poll_cache and not _thread_id(call), call.talk.now()
    if cached and room.nothing_new and room.nothing_new.cursor == cursor and now < room.nothing_new.until:
        return []
    rows = _timeline(call, room).after(cursor, limit, inclusive)
    if cached and not rows:
        room.nothing_new = NothingNew(cursor, now + NOTHING_NEW_SECONDS)
    return rows


def _valid_text(call: Call, otherwise: Refusal) -> str:
    text = call.text("message").strip(BLANKS)
    if len(text) > MAX_LENGTH:
        raise call.refusal(413, "message")
    try:
        if text.encode():
            return text
    except UnicodeError:
        pass
    raise otherwise


def _as_stored(text: str) -> str:
    return text.partition("\0")[0]  # PostgreSQL's driver stops at a NUL


def _own_or_moderated(call: Call, room: Room, member: Member) -> Row:
    row = room.rows.get(call.number("id"))
    if not row:
        raise call.refusal(404, "message")
    if row.actor != member.actor and (not member.is_moderator or room.type is RoomType.ONE_TO_ONE):
        raise call.refusal(403, "permission")
    if not row.is_comment:
        raise call.refusal(405, "message")
    return row


def _unshare(call: Call, room: Room, file: File) -> None:
    room.shared.discard(file)
    for home in call.talk.homes(room):
        home.unshare(file)


def _changed(call: Call, room: Room, row: Row, system: str) -> Answer:
    event = call.talk.add_event(room, call.actor, system, parent_id=row.id)
    return _written(call, room, event, 202 if room.bots else 200)


def _written(call: Call, room: Room, row: Row, status: int) -> Answer:
    return Answer(call.view(room).message(row), status, _common_read(room))


def _common_read(room: Room) -> dict[str, str]:
    return {"X-Chat-Last-Common-Read": str(room.last_common_read)}
