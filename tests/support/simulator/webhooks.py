"""The signed calls that a webhook bot gets."""

import contextlib
import functools
import hashlib
import hmac
import http.client
import json
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from tests.support.simulator.rooms import Actor, Room, Row
from tests.support.simulator.talk import Bot, Talk
from tests.support.simulator.views import Json, View

DELIVERY_SECONDS = 5

Step = Callable[[], None]  # it may block, so do not hold the lock


def take_steps(talk: Talk) -> list[Step]:
    """What is left to do for the rows added since the last time: call the bots, then reveal each row."""
    rows, talk.unannounced = talk.unannounced, []
    steps: list[Step] = []
    for room, row in rows:
        for bot in (talk.bots[id] for id in room.bots):
            activities = _activities(View(talk, room, reader=None), row, bot)
            steps += [functools.partial(_send, talk, bot, activity) for activity in activities]
        steps.append(functools.partial(_reveal, talk, room, row))
    return steps


def greeting(talk: Talk, room: Room, bot: Bot, type: str) -> list[Step]:
    """Talk 22 tells a bot that it was switched on or off. This call has no `target`."""
    if talk.version < 22:
        return []
    id = hashlib.sha1(bot.url.encode(), usedforsecurity=False).hexdigest()
    actor = {"type": "Application", "id": f"bots/bot-{id}", "name": bot.name}
    return [functools.partial(_send, talk, bot, {"type": type, "actor": actor, "object": _collection(room)})]


def _reveal(talk: Talk, room: Room, row: Row) -> None:
    with talk.monitor.changing():
        talk.reveal(room, row)


def _send(talk: Talk, bot: Bot, activity: Json) -> None:
    """One attempt, whose failure nobody hears of."""
    url, random, body = urlsplit(bot.url), secrets.token_hex(32), _php_json(activity).encode()
    headers = {
        "Content-Type": "application/json",
        "X-Nextcloud-Talk-Random": random,
        "X-Nextcloud-Talk-Signature": hmac.new(
            bot.secret.encode(), random.encode() + body, "sha256"
        ).hexdigest(),
        "X-Nextcloud-Talk-Backend": f"{talk.url}/",
    }
    connection = http.client.HTTPConnection(url.netloc, timeout=DELIVERY_SECONDS)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("POST", url._replace(scheme="", netloc="").geturl() or "/", body, headers)
        connection.getresponse().read()


def _activities(view: View, row: Row, bot: Bot) -> list[Json]:
    found = [] if row.system == "reaction" or row.type == "command" else [_written(view, row)]
    target = view.room.rows.get(row.parent_id)
    if target and bot.hears_reactions and view.talk.version >= 22:
        if row.system == "reaction":
            found.append(_like(view, row.actor, target, row.text))
        elif row.system == "reaction_revoked":
            found.append(_activity(view, "Undo", row.actor, _like(view, target.actor, target, row.text)))
    return found


def _written(view: View, row: Row) -> Json:
    if row.system or row.file:
        return _activity(view, "Activity", row.actor, _note(view, row, row.system))
    activity = _activity(view, "Create", row.actor, _note(view, row, "message"))
    if view.talk.version >= 22:
        if author := view.room.members.get(row.actor):
            activity["actor"]["talkParticipantType"] = str(author.role)
        if row.is_reply and (parent := view.room.rows.get(row.parent_id)):
            quoted = {"actor": _person(view, parent.actor), "object": _note(view, parent, "message")}
            activity["object"]["inReplyTo"] = {"type": "Note", **quoted}
    return activity


def _like(view: View, actor: Actor, target: Row, emoji: str) -> Json:
    return _activity(view, "Like", actor, _note(view, target, "")) | {"content": emoji}


def _activity(view: View, type: str, actor: Actor, object: Json) -> Json:
    return {"type": type, "actor": _person(view, actor), "object": object, "target": _collection(view.room)}


def _person(view: View, actor: Actor) -> Json:
    return {"type": "Person", "id": "/".join(actor), "name": view.name(actor)}


def _note(view: View, row: Row, name: str) -> Json:
    message = view.message(row)
    content = _php_json({"message": message["message"], "parameters": message["messageParameters"]})
    return {"type": "Note", "id": str(row.id), "name": name, "content": content, "mediaType": "text/markdown"}


def _collection(room: Room) -> Json:
    name = _php_json(sorted(actor.id for actor in room.pair)) if room.pair else room.name
    return {"type": "Collection", "id": room.token, "name": name}


def _php_json(value: object) -> str:
    """PHP escapes slashes, so a receiver that signs its own re-encoding of the body gets it wrong."""
    return json.dumps(value, separators=(",", ":")).replace("/", "\\/")
