"""Builds rows as Talk gives them, for the tests of pure functions."""

from talkbridge.talk.client.models import Row
from talkbridge.talk.styles.references import Reference

BOT = "bot"
MENTION = {"mention-user1": {"type": "user", "id": BOT, "name": "Bot"}}


def message(text="hello", id=10, by="alice", **fields):
    usual = {"actorType": "users", "actorId": by, "messageType": "comment"}
    return Row.model_validate({"id": id, "message": text, **usual, **fields})


def event(name, parent=None, id=11, by="alice", text="", **fields):
    """A system message."""
    return message(text, id, by, messageType="system", systemMessage=name, parent=parent, **fields)


def reaction(emoji, parent, id=11, by="alice"):
    return event("reaction", parent, id, by, emoji)


def post(id, text="hello", *, parent=None, prefix="", about=None, number=0, by=BOT, **fields):
    """A message of a bridge's, whose reference has the key `key(id)`."""
    reference = str(Reference(key(id), prefix, about, number))
    return message(text, id, by, parent=parent, referenceId=reference, **fields)


def key(id):
    return f"{id:032x}"


def edited_by(user):
    return {"lastEditActorType": "users", "lastEditActorId": user}
