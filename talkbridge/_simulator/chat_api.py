"""Reading, posting, editing, deleting and reacting."""

import re

from talkbridge._simulator.accounts import File
from talkbridge._simulator.calls import BLANKS, TALK, Answer, Call, Endpoints, Refusal, Wait
from talkbridge._simulator.rooms import Edit, Member, Room, RoomType, Row, Timeline
from talkbridge._simulator.views import Json

MAX_LENGTH = 32_000  # code points
MAX_REFERENCE = 64  # bytes
MAX_PAGE = 200
MAX_WAIT = 30
EDITABLE_SECONDS = 24 * 60 * 60

_COMMAND = re.compile("/[^/ ]")

CHAT = TALK + "/v1/chat/{token}"
REACTION = TALK + "/v1/reaction/{token}/{id:int}"

endpoints = Endpoints()


@endpoints.on("GET", CHAT, "read")
def read(call: Call) -> Answer | Wait:
    room, member = call.as_reader()
    future = call.number("lookIntoFuture")
    cursor = max(call.number("lastKnownMessageId", 0), 0)
    limit = max(min(call.number("limit", 100), MAX_PAGE), 0)
    inclusive = bool(call.number("includeLastKnown", 0))
    seconds = min(call.number("timeout", MAX_WAIT), MAX_WAIT) if future else 0
    if future and call.number("setReadMarker", 1) == 1:
        member.last_read = max(member.last_read, cursor)

    def page() -> Answer | None:
        rows = (room.rows.after if future else room.rows.before)(cursor, limit, inclusive)
        if not rows:
            return None
        view = call.view(room)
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
    text = _valid_text(call.text("message"))
    if parent_id := call.number("replyTo", 0):
        parent = room.rows.get(parent_id)
        if not parent or not parent.is_comment or (parent.share and parent.share.file.deleted):
            raise Refusal(400)
    if member.actor.type == "guests" and (name := call.text("actorDisplayName", "")):
        room.guest_names[member.actor.id] = name
    row = call.talk.add_row(
        room,
        member.actor,
        text=_as_stored(text),
        type="command" if _COMMAND.match(text) else "comment",
        parent_id=parent_id,
        reference=reference_of(call),
        silent=call.flag("silent"),
    )
    stored, row.text = row.text, text  # the answer echoes what was sent, not what was kept
    answer = _written(call, room, row, 201)
    row.text = stored
    return answer


@endpoints.on("PUT", CHAT + "/{id:int}", "edit")
def edit(call: Call) -> Answer:
    room, member = call.as_writer()
    row = _own_or_moderated(call, room, member)
    if row.timestamp < call.talk.now() - EDITABLE_SECONDS:
        raise Refusal(400, error="age")
    row.text = _as_stored(_valid_text(call.text("message"), error="message"))
    row.edit = Edit(member.actor, call.talk.now())
    return _changed(call, room, row, "message_edited")


@endpoints.on("DELETE", CHAT + "/{id:int}", "delete")
def delete(call: Call) -> Answer:
    room, member = call.as_writer()
    row = _own_or_moderated(call, room, member)
    room.rows.uncount(row)
    row.type, row.deleted_by = "comment_deleted", member.actor
    if row.share:
        _unshare(call, row, row.share.file)
    row.text, row.edit, row.share, row.reactions = "", None, None, None
    return _changed(call, room, row, "message_deleted")


@endpoints.on("DELETE", CHAT, "delete")
def clear_history(call: Call) -> Answer:
    room = call.as_moderator()
    if room.read_only:
        raise Refusal(403)
    room.rows = Timeline()
    for member in room.members.values():
        member.last_read = member.last_mention = member.last_direct_mention = 0
    return _written(call, room, call.talk.add_event(room, call.actor, "history_cleared"), 200)


@endpoints.on("POST", REACTION, "react")
def react(call: Call) -> Answer:
    room, row, emoji = _reaction(call)
    row.reactions = row.reactions or {}
    if (emoji, call.actor) in row.reactions:
        return Answer(_reactions(call, room, row))
    reaction = call.talk.add_event(room, call.actor, "reaction", text=emoji, parent_id=row.id)
    row.reactions[emoji, call.actor] = reaction
    return Answer(_reactions(call, room, row), 201)


@endpoints.on("DELETE", REACTION, "react")
def take_back_reaction(call: Call) -> Answer:
    room, row, emoji = _reaction(call)
    reaction = (row.reactions or {}).pop((emoji, call.actor), None)
    if not reaction:
        raise Refusal(404)
    reaction.system = "reaction_deleted"
    call.talk.add_event(room, call.actor, "reaction_revoked", parent_id=row.id)
    return Answer(_reactions(call, room, row))


def reference_of(call: Call) -> str:
    try:
        return call.text("referenceId", "").encode()[:MAX_REFERENCE].decode().strip(BLANKS)
    except UnicodeError:  # cut inside a character
        raise Refusal(400) from None


def _valid_text(text: str, error: str = "") -> str:
    text = text.strip(BLANKS)
    if len(text) > MAX_LENGTH:
        raise Refusal(413)
    try:
        if text.encode():
            return text
    except UnicodeError:
        pass
    raise Refusal(400, error=error)


def _as_stored(text: str) -> str:
    return text.partition("\0")[0]  # PostgreSQL's driver stops at a NUL


def _own_or_moderated(call: Call, room: Room, member: Member) -> Row:
    row = room.rows.get(call.number("id"))
    if not row:
        raise Refusal(404)
    if row.actor != member.actor and (not member.is_moderator or room.type is RoomType.ONE_TO_ONE):
        raise Refusal(403)
    if not row.is_comment:
        raise Refusal(405)
    return row


def _unshare(call: Call, row: Row, file: File) -> None:
    for actor in call.membership()[0].members.keys() - {row.actor}:
        if user := call.talk.accounts.find(actor.id):
            user.files = {path: known for path, known in user.files.items() if known is not file}


def _changed(call: Call, room: Room, row: Row, system: str) -> Answer:
    event = call.talk.add_event(room, call.actor, system, parent_id=row.id)
    return _written(call, room, event, 202 if room.bots else 200)


def _written(call: Call, room: Room, row: Row, status: int) -> Answer:
    return Answer(call.view(room).message(row), status, _common_read(room))


def _common_read(room: Room) -> dict[str, str]:
    return {"X-Chat-Last-Common-Read": str(room.last_common_read)}


def _reaction(call: Call) -> tuple[Room, Row, str]:
    room, _ = call.as_writer()
    row = room.rows.get(call.number("id"))
    if not row:
        raise Refusal(404)
    emoji = call.text("reaction")
    if not row.is_comment or emoji.isascii():
        raise Refusal(400)
    return room, row, emoji


def _reactions(call: Call, room: Room, row: Row) -> dict[str, list[Json]]:
    by_emoji: dict[str, list[Json]] = {}
    for (emoji, actor), reaction in (row.reactions or {}).items():
        by_emoji.setdefault(emoji, []).append(
            {
                "actorType": actor.type,
                "actorId": actor.id,
                "actorDisplayName": call.view(room).name(actor),
                "timestamp": reaction.timestamp,
            }
        )
    return by_emoji
