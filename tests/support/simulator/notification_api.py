"""The notifications app: the list, deleting from it, and a member's choice of what goes on it."""

import hashlib
from datetime import UTC, datetime

from tests.support.simulator.calls import INVALID_QUERY, OCS, TALK, Answer, Call, Endpoints, Refusal
from tests.support.simulator.notifications import Inbox, Notification
from tests.support.simulator.rooms import Level, RoomType, Row
from tests.support.simulator.views import Json

NOTIFICATIONS = OCS + "/apps/notifications/api/v2/notifications"

_SUBJECTS = {
    "invitation": "{user} invited you to a group conversation: {room}",
    "message": "{user} sent a message in conversation {room}",
    "mention": "{user} mentioned you in conversation {room}",
    "reply": "{user} replied to your message in conversation {room}",
    "reaction": "{user} reacted with {emoji} to your message in conversation {room}",
}
_DIRECT_SUBJECT = "{user} sent you a private message"

endpoints = Endpoints()


@endpoints.on("GET", NOTIFICATIONS, "notifications")
def list_notifications(call: Call) -> Answer:
    inbox, listed = _inbox(call), []
    for notification in inbox.newest():
        if row := _subject(call, notification):
            listed.append(_described(call, notification, row))
        else:
            inbox.delete(notification.id)  # and nothing takes its place on this page
    call.entries = len(listed)
    ids = repr([entry["notification_id"] for entry in listed])
    etag = f'"{hashlib.sha256(ids.encode()).hexdigest()[:32]}"'
    return Answer(listed, 304 if call.headers.get("If-None-Match") == etag else 200, {"ETag": etag})


@endpoints.on("DELETE", NOTIFICATIONS, "dismiss")
def delete_all(call: Call) -> Answer:
    _inbox(call).clear()
    return Answer()


@endpoints.on("DELETE", NOTIFICATIONS + "/{id:int}", "dismiss")
def delete_one(call: Call) -> Answer:
    _inbox(call).delete(call.number("id"))
    return Answer()


@endpoints.on("POST", TALK + "/v4/room/{token}/notify", "notify")
def set_level(call: Call) -> Answer:
    room, member = call.membership()
    if call.number("level") not in list(Level):
        raise call.refusal(400, "level")
    member.level = Level(call.number("level"))
    call.talk.touch(member)
    return call.changed(room)


def _inbox(call: Call) -> Inbox:
    if not call.talk.settings.notifications:
        raise Refusal(404, INVALID_QUERY, code=998)
    return call.talk.inboxes[call.user_actor]


def _subject(call: Call, notification: Notification) -> Row | None:
    """The row that it points to, or None if the reader can no longer see that."""
    room, cause = notification.room, notification.row
    if room.token not in call.talk.rooms_of[call.actor]:
        return None
    if notification.reason == "invitation":
        return cause
    row = room.rows.get(cause.parent_id if notification.reason == "reaction" else cause.id)
    return row if row and row.is_comment else None


def _described(call: Call, notification: Notification, row: Row) -> Json:
    room, cause, reason = notification.room, notification.row, notification.reason
    is_direct = room.type is RoomType.ONE_TO_ONE and reason == "message"
    subject = _DIRECT_SUBJECT if is_direct else _SUBJECTS[reason]
    address = [room.token] if reason == "invitation" else [room.token, str(row.id)]
    if reason != "reaction" and row.root_id != row.id and row.root_id in room.threads:
        address.append(str(row.root_id))
    return {
        "notification_id": notification.id,
        "app": "spreed",
        "user": call.user.id,
        "datetime": datetime.fromtimestamp(cause.timestamp, UTC).isoformat(),
        "object_type": "room" if reason == "invitation" else "chat",
        "object_id": "/".join(address),
        "subject": subject.format(user=call.view(room).name(cause.actor), room=room.name, emoji=cause.text),
        "message": row.text,
    }
