"""Rooms and their members as JSON."""

from tests.support.simulator.rooms import Member, RoomType
from tests.support.simulator.views import AVATAR_VERSION, CHANGELOG_NAME, Json, View

# Passwords, SIP and breakout rooms are not modelled: these never change.
_IDLE_ROOM: Json = {
    **dict.fromkeys(["hasPassword", "canEnableSIP", "isFavorite", "isCustomAvatar"], False),
    **dict.fromkeys(["attendeePin", "description"], ""),
    **dict.fromkeys(["participantFlags", "callStartTime", "callRecording", "callPermissions"], 0),
    **dict.fromkeys(["lobbyTimer", "lastPing", "sipEnabled", "defaultPermissions"], 0),
    **dict.fromkeys(["breakoutRoomMode", "breakoutRoomStatus", "recordingConsent"], 0),
    "sessionId": "0",
    "notificationCalls": 1,
    "avatarVersion": AVATAR_VERSION,
}
_NEW_IN_22: Json = {
    **dict.fromkeys(["isArchived", "isImportant", "isSensitive"], False),
    "mentionPermissions": 0,
    "liveTranscriptionLanguageId": "",
}
# All that a server keeps of the last message in a room that another one hosts. There is no id.
_FEDERATED_FIELDS = {
    *["actorType", "actorId", "actorDisplayName", "timestamp", "expirationTimestamp"],
    *["messageType", "systemMessage", "message", "messageParameters"],
}


def participant(view: View, member: Member) -> Json:
    return {
        "roomToken": view.room.token,
        "inCall": 0,
        "lastPing": 0,
        "sessionIds": [],
        "participantType": member.role,
        "attendeeId": member.attendee_id,
        "actorId": member.actor.id,
        "actorType": member.actor.type,
        "displayName": view.name(member.actor),
        "permissions": member.permissions,
        "attendeePermissions": member.custom_permissions,
        "attendeePin": "",
        "phoneNumber": "",
        "callId": "",
    }


def conversation(view: View, member: Member) -> Json:
    room = view.room
    kept_out = room.lobby and not member.is_moderator
    one_to_one = room.type is RoomType.ONE_TO_ONE
    return {
        **_IDLE_ROOM,
        **(_NEW_IN_22 if view.talk.version >= 22 else {}),
        "id": room.id,
        "token": room.token,
        "type": room.type,
        "name": room.name,
        "displayName": room.name,
        "objectType": room.object_type,
        "objectId": member.actor.id if room.object_type else "",
        "listable": room.listable,
        "hasCall": room.in_call and not kept_out,
        "callFlag": int(room.in_call),
        "readOnly": int(room.read_only),
        "lobbyState": int(room.lobby),
        "messageExpiration": room.expiry_seconds,
        "lastActivity": room.last_activity,
        **_last_message(view, kept_out),
        "lastCommonReadMessage": room.last_common_read,
        "actorType": member.actor.type,
        "actorId": member.actor.id,
        "attendeeId": member.attendee_id,
        "participantType": member.role,
        "permissions": member.permissions,
        "attendeePermissions": member.custom_permissions,
        "notificationLevel": room.level_of(member),
        "canStartCall": not kept_out,
        "canLeaveConversation": True,
        "canDeleteConversation": member.is_moderator and not one_to_one,
        "lastReadMessage": 0 if kept_out and view.talk.version < 22 else member.last_read,
        "unreadMessages": 0 if kept_out else room.rows.comments_after(member.last_read),
        "unreadMention": not kept_out and member.last_mention > member.last_read,
        "unreadMentionDirect": not kept_out and member.last_direct_mention > member.last_read,
        **_particulars(view, member),
    }


def _last_message(view: View, kept_out: bool) -> Json:
    row = view.room.last_row
    if kept_out or not row or not view.shows(row):
        return {} if view.talk.version >= 22 else {"lastMessage": []}
    message = view.without_parent(row) | {"referenceId": ""}
    if view.room.remote_server:
        message = {name: value for name, value in message.items() if name in _FEDERATED_FIELDS}
    return {"lastMessage": message}


def _particulars(view: View, member: Member) -> Json:
    if view.room.remote_server:
        return {"remoteServer": view.room.remote_server, "remoteToken": view.room.token[::-1]}
    match view.room.type:
        case RoomType.ONE_TO_ONE:
            other = next(actor for actor in view.room.pair if actor != member.actor)
            return {"name": other.id, "displayName": view.name(other)}
        case RoomType.CHANGELOG:
            return {"displayName": CHANGELOG_NAME}
        case RoomType.NOTE_TO_SELF:
            return {
                "description": "A place for your private notes, thoughts and ideas",
                "isFavorite": True,
                "isCustomAvatar": True,
                "canStartCall": False,
                "canLeaveConversation": False,
            }
    return {}
