"""Reacting, taking a reaction back, and asking who has reacted."""

import re

from tests.support.simulator.calls import TALK, Answer, Call, Endpoints, Refusal
from tests.support.simulator.rooms import Room, Row
from tests.support.simulator.views import Json

REACTION = TALK + "/v1/reaction/{token}/{id:int}"

# Talk takes any one character as a reader sees it: a flag, or parts with their tones and marks, joined.
_PART = r".[\u0300-\u036f\u20e3\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*"
_ONE_CHARACTER = re.compile(rf"[\U0001f1e6-\U0001f1ff]{{2}}|{_PART}(\u200d{_PART})*")

endpoints = Endpoints()


@endpoints.on("POST", REACTION, "react")
def react(call: Call) -> Answer:
    room, _ = call.as_writer()
    row, emoji = _target(call, room, if_no_comment=400), call.text("reaction")
    if not _ONE_CHARACTER.fullmatch(emoji):
        raise Refusal(400, data=call.no_data)
    row.reactions = row.reactions or {}
    if (emoji, call.actor) in row.reactions:
        return Answer(_reactions(call, room, row))
    reaction = call.talk.add_event(room, call.actor, "reaction", text=emoji, parent_id=row.id)
    row.reactions[emoji, call.actor] = reaction
    return Answer(_reactions(call, room, row), 201)


@endpoints.on("DELETE", REACTION, "react")
def take_back(call: Call) -> Answer:
    room, _ = call.as_writer()
    row, emoji = _target(call, room), call.text("reaction")
    reaction = (row.reactions or {}).pop((emoji, call.actor), None)
    if not reaction:
        raise Refusal(404, data=call.no_data)
    reaction.system = "reaction_deleted"
    call.talk.add_event(room, call.actor, "reaction_revoked", text=emoji, parent_id=row.id)
    return Answer(_reactions(call, room, row))


@endpoints.on("GET", REACTION, "reactions")
def list_reactions(call: Call) -> Answer:
    room, _ = call.as_reader()
    found, wanted = _reactions(call, room, _target(call, room)), call.text("reaction", "")
    return Answer({emoji: people for emoji, people in found.items() if wanted in ("", emoji)})


def _target(call: Call, room: Room, if_no_comment: int = 404) -> Row:
    row = room.rows.get(call.number("id"))
    if not row or not row.is_comment:
        raise Refusal(if_no_comment if row else 404, data=call.no_data)
    return row


def _reactions(call: Call, room: Room, row: Row) -> dict[str, list[Json]]:
    """Newest first."""
    by_emoji: dict[str, list[Json]] = {}
    for (emoji, actor), reaction in reversed((row.reactions or {}).items()):
        by_emoji.setdefault(emoji, []).append(
            {
                "actorType": actor.type,
                "actorId": actor.id,
                "actorDisplayName": call.view(room).name(actor),
                "timestamp": reaction.timestamp,
            }
        )
    return by_emoji
