"""Switching a webhook bot on and off in a room."""

from tests.support.simulator import webhooks
from tests.support.simulator.calls import TALK, Answer, Call, Endpoints, Refusal
from tests.support.simulator.rooms import Room
from tests.support.simulator.talk import Bot
from tests.support.simulator.views import Json

BOT = TALK + "/v1/bot/{token}"

endpoints = Endpoints()


@endpoints.on("GET", BOT, "bots")
def list_bots(call: Call) -> Answer:
    room = call.as_moderator()
    return Answer([_described(bot, room) for bot in call.talk.bots.values()])


@endpoints.on("POST", BOT + "/{id:int}", "bots")
def enable(call: Call) -> Answer:
    room, bot = call.as_moderator(), _bot(call)
    if room.remote_server:
        raise Refusal(400, data={"error": "room"})
    if bot.id in room.bots:
        return Answer(_described(bot, room))
    room.bots.add(bot.id)
    call.afterwards += webhooks.greeting(call.talk, room, bot, "Join")
    return Answer(_described(bot, room), 201)


@endpoints.on("DELETE", BOT + "/{id:int}", "bots")
def disable(call: Call) -> Answer:
    room, bot = call.as_moderator(), _bot(call)
    room.bots.discard(bot.id)
    call.afterwards += webhooks.greeting(call.talk, room, bot, "Leave")
    return Answer(_described(bot, room))


def _bot(call: Call) -> Bot:
    bot = call.talk.bots.get(call.number("id"))
    if not bot:
        raise Refusal(400, data={"error": "bot"})
    return bot


def _described(bot: Bot, room: Room) -> Json:
    return {"id": bot.id, "name": bot.name, "description": "", "state": int(bot.id in room.bots)}
