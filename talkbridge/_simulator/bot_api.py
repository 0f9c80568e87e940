"""Webhook bots: switching one on in a room, and the signed calls that it then gets."""

import contextlib
import hmac
import http.client
import json
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from talkbridge._simulator.calls import TALK, Answer, Call, Endpoints, Refusal
from talkbridge._simulator.rooms import Room, Row
from talkbridge._simulator.talk import Bot, Talk
from talkbridge._simulator.views import Json, View

BOT = TALK + "/v1/bot/{token}"
DELIVERY_SECONDS = 5

endpoints = Endpoints()


@endpoints.on("GET", BOT, "manage")
def list_bots(call: Call) -> Answer:
    room = call.as_moderator()
    return Answer([_described(bot, room) for bot in call.talk.bots.values()])


@endpoints.on("POST", BOT + "/{id:int}", "manage")
def enable(call: Call) -> Answer:
    room, bot = call.as_moderator(), _bot(call)
    status = 200 if bot.id in room.bots else 201
    room.bots.add(bot.id)
    return Answer(_described(bot, room), status)


@endpoints.on("DELETE", BOT + "/{id:int}", "manage")
def disable(call: Call) -> Answer:
    room, bot = call.as_moderator(), _bot(call)
    room.bots.discard(bot.id)
    return Answer(_described(bot, room))


@dataclass(frozen=True)
class Delivery:
    bot: Bot
    backend: str
    body: bytes

    def send(self) -> None:
        """One attempt, whose failure nobody hears of. It blocks, so do not hold the lock."""
        url, random = urlsplit(self.bot.url), secrets.token_hex(32)
        signature = hmac.new(self.bot.secret.encode(), random.encode() + self.body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "X-Nextcloud-Talk-Random": random,
            "X-Nextcloud-Talk-Signature": signature.hexdigest(),
            "X-Nextcloud-Talk-Backend": self.backend,
        }
        connection = http.client.HTTPConnection(url.netloc, timeout=DELIVERY_SECONDS)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            connection.request("POST", url._replace(scheme="", netloc="").geturl() or "/", self.body, headers)
            connection.getresponse().read()


def take_deliveries(talk: Talk) -> list[Delivery]:
    """The calls owed to bots for the rows added since the last time."""
    rows, talk.unannounced = talk.unannounced, []
    return [
        Delivery(talk.bots[bot_id], f"{talk.url}/", _php_json(_activity(talk, room, row)).encode())
        for room, row in rows
        if row.system != "reaction" and row.type != "command"
        for bot_id in room.bots
    ]


def _activity(talk: Talk, room: Room, row: Row) -> Json:
    view = View(talk, room, reader=None)
    message = view.message(row)
    return {
        "type": "Activity" if row.system or row.share else "Create",
        "actor": {"type": "Person", "id": "/".join(row.actor), "name": view.name(row.actor)},
        "object": {
            "type": "Note",
            "id": str(row.id),
            "name": row.system or ("" if row.share else "message"),
            "content": _php_json({"message": message["message"], "parameters": message["messageParameters"]}),
            "mediaType": "text/markdown",
        },
        "target": {"type": "Collection", "id": room.token, "name": room.name},
    }


def _php_json(value: Json) -> str:
    """PHP escapes slashes, so a receiver that signs its own re-encoding of the body gets it wrong."""
    return json.dumps(value, separators=(",", ":")).replace("/", "\\/")


def _bot(call: Call) -> Bot:
    bot = call.talk.bots.get(call.number("id"))
    if not bot:
        raise Refusal(400, error="bot")
    return bot


def _described(bot: Bot, room: Room) -> Json:
    return {"id": bot.id, "name": bot.name, "description": "", "state": int(bot.id in room.bots)}
