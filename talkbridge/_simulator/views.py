"""Rows, rooms and members as JSON. Much of it depends on who is reading."""

import hashlib
import mimetypes
from collections import Counter
from dataclasses import dataclass
from typing import Any

from talkbridge._simulator.mentions import Mention, find_mentions
from talkbridge._simulator.rooms import Actor, Member, Room, RoomType, Row, Share
from talkbridge._simulator.talk import Talk

Json = dict[str, Any]

AVATAR_VERSION = "d9855dc4"
CHANGELOG_NAME = "Talk updates ✅"

# What follows "{actor}", or "You". A row's own text goes in at "{text}".
_EVENTS = {
    "conversation_created": "created the conversation",
    "conversation_renamed": "renamed the conversation {text}",
    "file_shared": "shared a file which is no longer available",
    "group_added": "added group {group}",
    "guests_allowed": "allowed guests",
    "history_cleared": "cleared the history of the conversation",
    "lobby_none": "opened the conversation to everyone",
    "lobby_non_moderators": "restricted the conversation to moderators",
    "message_deleted": "deleted a message",
    "message_edited": "edited a message",
    "message_expiration_disabled": "disabled message expiration",
    "message_expiration_enabled": "set the message expiration to {text}",
    "moderator_promoted": "promoted {user} to moderator",
    "reaction_revoked": "deleted a reaction",
    "read_only": "locked the conversation",
    "read_only_off": "unlocked the conversation",
    "user_added": "added {user}",
    "user_removed": "removed {user}",
}

# Calls, SIP and breakout rooms are not modelled: these never change.
_IDLE_ROOM: Json = {
    **dict.fromkeys(["hasPassword", "hasCall", "canEnableSIP", "isFavorite", "isCustomAvatar"], False),
    **dict.fromkeys(["objectType", "objectId", "attendeePin", "description"], ""),
    **dict.fromkeys(["participantFlags", "callStartTime", "callRecording", "callFlag", "callPermissions"], 0),
    **dict.fromkeys(["lobbyTimer", "lastPing", "sipEnabled", "defaultPermissions", "listable"], 0),
    **dict.fromkeys(["breakoutRoomMode", "breakoutRoomStatus", "recordingConsent"], 0),
    "sessionId": "0",
    "notificationCalls": 1,
    "avatarVersion": AVATAR_VERSION,
}


def media_type(name: str) -> str:
    guessed = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return "audio/wav" if guessed == "audio/x-wav" else guessed


@dataclass(frozen=True)
class View:
    """One room as one reader sees it. Webhook bots read as nobody."""

    talk: Talk
    room: Room
    reader: Actor | None

    def shows(self, row: Row) -> bool:
        return not self._hides(row) and not 0 < row.expires < self.talk.now()

    def message(self, row: Row) -> Json:
        message = self._message(row)
        if row.parent_id and "parent" not in message:
            parent = self.room.rows.get(row.parent_id)
            gone = {"id": row.parent_id, "deleted": True}
            message["parent"] = self._message(parent) if parent and not self._hides(parent) else gone
        return message

    def name(self, actor: Actor) -> str:
        if actor.type == "guests":
            return self.room.guest_names.get(actor.id, "")
        if actor == ("bots", "changelog"):
            return CHANGELOG_NAME
        user = self.talk.accounts.find(actor.id) if actor.type == "users" else None
        return user.display_name if user else actor.id

    def participant(self, member: Member) -> Json:
        return {
            "roomToken": self.room.token,
            "inCall": 0,
            "lastPing": 0,
            "sessionIds": [],
            "participantType": member.role,
            "attendeeId": member.attendee_id,
            "actorId": member.actor.id,
            "actorType": member.actor.type,
            "displayName": self.name(member.actor),
            "permissions": member.permissions,
            "attendeePermissions": member.custom_permissions,
            "attendeePin": "",
            "phoneNumber": "",
            "callId": "",
        }

    def conversation(self, member: Member) -> Json:
        room = self.room
        kept_out = room.lobby and not member.is_moderator
        one_to_one = room.type is RoomType.ONE_TO_ONE
        return {
            **_IDLE_ROOM,
            "id": room.id,
            "token": room.token,
            "type": room.type,
            "name": room.name,
            "displayName": room.name,
            "readOnly": int(room.read_only),
            "lobbyState": int(room.lobby),
            "messageExpiration": room.expiry_seconds,
            "lastActivity": room.last_activity,
            "lastMessage": [] if kept_out else self._last_message(),
            "lastCommonReadMessage": room.last_common_read,
            "actorType": member.actor.type,
            "actorId": member.actor.id,
            "attendeeId": member.attendee_id,
            "participantType": member.role,
            "permissions": member.permissions,
            "attendeePermissions": member.custom_permissions,
            "notificationLevel": 1 if one_to_one else 2,
            "canStartCall": not kept_out,
            "canLeaveConversation": True,
            "canDeleteConversation": member.is_moderator and not one_to_one,
            "lastReadMessage": 0 if kept_out else member.last_read,
            "unreadMessages": 0 if kept_out else room.rows.comments_after(member.last_read),
            "unreadMention": not kept_out and member.last_mention > member.last_read,
            "unreadMentionDirect": not kept_out and member.last_direct_mention > member.last_read,
            **self._particulars(member),
        }

    def _last_message(self) -> Json | list[Json]:
        """It has neither its parent nor its reference id."""
        row = self.room.last_row
        return self._message(row) | {"referenceId": ""} if row and self.shows(row) else []

    def _particulars(self, member: Member) -> Json:
        match self.room.type:
            case RoomType.ONE_TO_ONE:
                other = next((actor for actor in self.room.members if actor != member.actor), member.actor)
                return {"name": other.id, "displayName": self.name(other)}
            case RoomType.CHANGELOG:
                return {"displayName": CHANGELOG_NAME}
            case RoomType.NOTE_TO_SELF:
                return {
                    "objectType": "note_to_self",
                    "objectId": member.actor.id,
                    "description": "A place for your private notes, thoughts and ideas",
                    "isFavorite": True,
                    "isCustomAvatar": True,
                    "canStartCall": False,
                    "canLeaveConversation": False,
                }
        return {}

    def _hides(self, row: Row) -> bool:
        return row.type == "command" and row.actor != self.reader

    def _message(self, row: Row) -> Json:
        reactions = Counter(emoji for emoji, _ in row.reactions) if row.reactions else {}
        message = {
            "id": row.id,
            "token": self.room.token,
            "actorType": row.actor.type,
            "actorId": row.actor.id,
            "actorDisplayName": self.name(row.actor),
            "timestamp": row.timestamp,
            "messageParameters": {},
            "systemMessage": row.system,
            "messageType": row.type,
            "isReplyable": row.is_comment,
            "referenceId": row.reference,
            "reactions": reactions,
            "expirationTimestamp": row.expires,
            "markdown": not row.system,
            **self._content(row),
        }
        message["messageParameters"] = message["messageParameters"] or []  # PHP's empty array
        if row.edit:
            message["lastEditActorType"], message["lastEditActorId"] = row.edit.actor
            message["lastEditActorDisplayName"] = self.name(row.edit.actor)
            message["lastEditTimestamp"] = row.edit.timestamp
        if own := [emoji for emoji, actor in row.reactions or () if actor == self.reader]:
            message["reactionsSelf"] = own
        if row.silent:
            message["silent"] = True
        return message | row.overrides if row.overrides else message

    def _content(self, row: Row) -> Json:
        if row.deleted_by:
            by = {row.actor: "author", self.reader: "you"}.get(row.deleted_by, "{actor}")
            parameters = {"actor": self._person(row.deleted_by)}
            return {"message": f"Message deleted by {by}", "messageParameters": parameters, "deleted": True}
        if row.type == "command":
            known = row.text == "/help"
            text = "There are currently no commands available." if known else "The command does not exist"
            return {"message": text, "actorType": "bots", "actorId": "talk", "actorDisplayName": "talk-bot"}
        if row.system == "reaction":
            return {"message": row.text}
        if row.system == "reaction_deleted":
            return {"message": "Reaction deleted by author"}
        if row.system:
            return self._event(row, row.system)
        if row.share and row.share.file.deleted:
            unavailable = {"systemMessage": "file_shared", "messageType": "system"}
            return self._event(row, "file_shared") | unavailable | {"isReplyable": False, "markdown": False}
        text, parameters = self._with_placeholders(row.text)
        if row.share:
            parameters |= {"actor": self._person(row.actor), "file": self._file(row.share)}
        return {"message": text, "messageParameters": parameters}

    def _event(self, row: Row, system: str) -> Json:
        who = {self.reader: "You", Actor("guests", "system"): "System"}.get(row.actor, "{actor}")
        what = "left the conversation" if row.subject == row.actor else _EVENTS[system]
        parameters = {"actor": self._person(row.actor)}
        if row.subject and row.subject.type == "groups":
            parameters["group"] = {"type": "group", "id": row.subject.id, "name": row.subject.id}
        elif row.subject:
            parameters["user"] = self._person(row.subject)
            what = what.replace("{user}", "you") if row.subject == self.reader else what
        return {"message": f"{who} {what.replace('{text}', row.text)}", "messageParameters": parameters}

    def _with_placeholders(self, text: str) -> tuple[str, Json]:
        text = text[1:] if text.startswith("//") else text
        parameters: Json = {}
        seen: dict[str, int] = {}
        for mention in find_mentions(text):
            if described := self._mentioned(mention):
                seen[mention.type] = seen.get(mention.type, 0) + 1
                key = f"mention-{mention.type}{seen[mention.type]}"
                parameters[key] = described
                for spelling in mention.spellings:
                    text = text.replace(spelling, f"{{{key}}}")  # everywhere, even inside an address
        return text, parameters

    def _mentioned(self, mention: Mention) -> Json | None:
        room = self.room
        if mention.type == "call":
            avatar = f"{self.talk.url}/ocs/v2.php/apps/spreed/api/v1/room/{room.token}/avatar"
            kind = {RoomType.ONE_TO_ONE: "one2one", RoomType.PUBLIC: "public"}.get(room.type, "group")
            icon = f"{avatar}?v={AVATAR_VERSION}"
            return {"type": "call", "id": room.token, "name": room.name, "call-type": kind, "icon-url": icon}
        if mention.type == "group":
            return {"type": "user-group", "id": mention.id, "name": mention.id}
        if mention.type == "guest":
            return self._person(Actor("guests", mention.id))
        if mention.type == "federated-user":
            user, _, host = mention.id.rpartition("@")
            return (
                {"type": "user", "id": user, "name": mention.id, "server": f"https://{host}"}
                if user
                else None
            )
        return self._person(Actor("users", mention.id)) if self.talk.accounts.find(mention.id) else None

    def _person(self, actor: Actor) -> Json:
        if actor.type == "guests":
            return {"type": "guest", "id": f"guest/{actor.id}", "name": self.name(actor) or "Guest"}
        return {"type": "user", "id": actor.id, "name": self.name(actor)}

    def _file(self, share: Share) -> Json:
        file, kind = share.file, media_type(share.name)
        user = self.talk.accounts.find(self.reader.id) if self.reader else None
        path = user.path_of(file, share.name) if user else share.name
        return {
            "type": "file",
            "id": str(file.id),
            "name": path.rpartition("/")[2],
            "size": len(file.content),
            "path": path,
            "link": f"{self.talk.url}/index.php/f/{file.id}",
            "etag": hashlib.sha256(b"%d" % file.id).hexdigest()[:32],
            "permissions": 19,
            "mimetype": kind,
            "preview-available": "yes" if kind.startswith(("text/plain", "image/")) else "no",
        }
