"""Rows as JSON. Much of it depends on who is reading."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from talkbridge.testing.mentions import Mention, find_mentions
from tests.support.simulator.files import File
from tests.support.simulator.rooms import Actor, Room, RoomType, Row
from tests.support.simulator.talk import Talk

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
    "guests_disallowed": "disallowed guests",
    "history_cleared": "cleared the history of the conversation",
    "listable_all": "opened the conversation to registered users and users created with the Guests app",
    "listable_none": "limited the conversation to the current participants",
    "listable_users": "opened the conversation to registered users",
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
    "thread_created": "created thread {title}",
    "user_added": "added {user}",
    "user_removed": "removed {user}",
}
_OWN_EVENTS = {"user_added": "joined the conversation", "user_removed": "left the conversation"}


@dataclass(frozen=True)
class View:
    """One room as one reader sees it. Webhook bots read as nobody."""

    talk: Talk
    room: Room
    reader: Actor | None
    own_reactions: bool = False  # only a read tells which reactions are the reader's

    def shows(self, row: Row) -> bool:
        return not self._hides(row) and not 0 < row.expires < self.talk.now()

    def message(self, row: Row) -> Json:
        message = self.without_parent(row)
        if row.parent_id and "parent" not in message:
            parent = self.room.rows.get(row.parent_id)
            gone = {"id": row.parent_id, "deleted": True}
            message["parent"] = self.without_parent(parent) if parent and not self._hides(parent) else gone
        return message

    def is_replyable(self, row: Row) -> bool:
        return row.is_comment and not (row.file and row.file.deleted and self.talk.version < 22)

    def name(self, actor: Actor) -> str:
        if actor.type == "guests":
            return self.room.guest_names.get(actor.id, "")
        if actor == ("bots", "changelog"):
            return CHANGELOG_NAME
        user = self.talk.accounts.find(actor.id) if actor.type == "users" else None
        return user.display_name if user else actor.id

    def _hides(self, row: Row) -> bool:
        return row.type == "command" and row.actor != self.reader

    def without_parent(self, row: Row) -> Json:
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
            "isReplyable": self.is_replyable(row),
            "referenceId": row.reference,
            "reactions": reactions,
            "expirationTimestamp": row.expires,
            "markdown": not row.system,
            **self._thread(row),
            **self._content(row),
        }
        message["messageParameters"] = message["messageParameters"] or []  # PHP's empty array
        if row.edit:
            message["lastEditActorType"], message["lastEditActorId"] = row.edit.actor
            message["lastEditActorDisplayName"] = self.name(row.edit.actor)
            message["lastEditTimestamp"] = row.edit.timestamp
        own = [emoji for emoji, actor in row.reactions or () if actor == self.reader]
        if own and self.own_reactions:
            message["reactionsSelf"] = own
        if row.silent:
            message["silent"] = True
        return message | row.overrides if row.overrides else message

    def _thread(self, row: Row) -> Json:
        fields: Json = {"threadId": row.root_id} if self.talk.version >= 22 else {}
        if thread := self.room.threads.get(row.root_id):
            fields |= {"isThread": True, "threadTitle": thread.title, "threadReplies": thread.replies}
        return fields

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
        if row.file and row.file.deleted:
            return self._lost_file(row)
        text, parameters = self._with_placeholders(row.text)
        if row.file:
            parameters |= {"actor": self._person(row.actor), "file": self._file(row.file)}
        return {"message": text, "messageParameters": parameters}

    def _lost_file(self, row: Row) -> Json:
        event = self._event(row, "file_shared")
        if self.talk.version < 22:
            return event | {"systemMessage": "file_shared", "messageType": "system", "markdown": False}
        caption = "" if row.text == "{file}" else f"\n\n{row.text}"
        return event | {"message": f"*{event['message']}*{caption}", "messageType": "comment"}

    def _event(self, row: Row, system: str) -> Json:
        who = {self.reader: "You", Actor("guests", "system"): "System"}.get(row.actor, "{actor}")
        what = _OWN_EVENTS.get(system, _EVENTS[system]) if row.subject == row.actor else _EVENTS[system]
        parameters = {"actor": self._person(row.actor)}
        if system == "thread_created":
            title = self.room.threads[row.root_id].title
            parameters["title"] = {"type": "highlight", "id": f"thread/{row.root_id}", "name": title}
        elif row.subject and row.subject.type == "groups":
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
            call = {"type": "call", "id": room.token, "name": room.name, "call-type": kind, "icon-url": icon}
            return call | self._mention_id("all")
        if mention.type == "group":
            group = {"type": "user-group", "id": mention.id, "name": mention.id}
            return group | self._mention_id(f"group/{mention.id}")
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
        if actor.type == "users" and not self.talk.accounts.find(actor.id):
            return {"type": "highlight", "id": "deleted_users", "name": "Deleted user"}
        if actor.type == "guests":
            person = {"type": "guest", "id": f"guest/{actor.id}", "name": self.name(actor) or "Guest"}
        else:
            person = {"type": "user", "id": actor.id, "name": self.name(actor)}
        return person | self._mention_id(person["id"])

    def _mention_id(self, id: str) -> Json:
        return {"mention-id": id} if self.talk.version >= 22 else {}

    def _file(self, file: File) -> Json:
        user = self.talk.accounts.find(self.reader.id) if self.reader else None
        path = user.home.path_of(file) if user else file.name
        permissions = 31 if file.is_folder else 27 if user and user.home is file.home else 19
        described = {
            "type": "file",
            "id": str(file.id),
            "name": path.rpartition("/")[2],
            "size": file.size,
            "path": path,
            "link": f"{self.talk.url}/index.php/f/{file.id}",
            "etag": file.etag,
            "permissions": permissions,
            "mimetype": file.media_type,
            "preview-available": "yes" if file.media_type.startswith(("text/plain", "image/")) else "no",
        }
        if self.talk.version >= 22:
            described |= {"size": str(file.size), "permissions": str(permissions), "hide-download": "no"}
        return described
