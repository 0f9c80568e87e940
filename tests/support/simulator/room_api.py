"""Rooms, their members and their settings."""

import secrets

from tests.support.simulator.calls import TALK, Answer, Call, Endpoints, Refusal
from tests.support.simulator.room_views import conversation, participant
from tests.support.simulator.rooms import Actor, Member, Role, Room, RoomType
from tests.support.simulator.talk import Talk

ROOMS = TALK + "/v4/room"
ROOM = ROOMS + "/{token}"
_HASH = {"X-Nextcloud-Talk-Hash": "0" * 40}  # changes with the server's settings, and ours never do
_LISTABLE = {0: "listable_none", 1: "listable_users", 2: "listable_all"}

endpoints = Endpoints()


@endpoints.on("GET", ROOMS, "rooms")
def list_rooms(call: Call) -> Answer:
    actor, since = call.user_actor, call.number("modifiedSince", 0)
    _welcome(call.talk, actor)
    joined = call.talk.rooms_of[actor].values()
    call.entries = len(joined)
    rooms = [
        conversation(call.view(room), room.members[actor])
        for room in joined
        if room.last_activity >= since or room.in_call or room.members[actor].last_activity >= since
    ]
    return Answer(rooms, headers={**_HASH, "X-Nextcloud-Talk-Modified-Before": str(call.talk.now())})


@endpoints.on("POST", ROOMS, "manage")
def create_room(call: Call) -> Answer:
    owner = call.user_actor
    room_type, name = call.number("roomType"), call.text("roomName", "").strip()
    if room_type == RoomType.ONE_TO_ONE:
        return _one_to_one(call, owner, _user(call, "invite", error="invite"))
    if room_type not in (RoomType.GROUP, RoomType.PUBLIC) or not name:
        raise Refusal(400)
    return call.described(call.talk.create_room(name, RoomType(room_type), owner), 201)


@endpoints.on("GET", ROOM, "room")
def get_room(call: Call) -> Answer:
    room, member = call.membership()
    return Answer(conversation(call.view(room), member), headers=_HASH)


@endpoints.on("DELETE", ROOM, "manage")
def delete_room(call: Call) -> Answer:
    call.talk.delete_room(_group_room(call))
    return Answer(call.no_data)


@endpoints.on("PUT", ROOM, "manage")
def rename(call: Call) -> Answer:
    room = _group_room(call)
    old, room.name = room.name, call.text("roomName")
    call.talk.add_event(room, call.actor, "conversation_renamed", text=f'from "{old}" to "{room.name}"')
    return call.changed(room)


@endpoints.on("GET", ROOM + "/participants", "participants")
def list_participants(call: Call) -> Answer:
    room, caller = call.as_reader()
    if room.hides_members and not caller.is_moderator:
        raise Refusal(403, data=call.no_data)
    return Answer([participant(call.view(room), member) for member in room.members.values()])


@endpoints.on("POST", ROOM + "/participants", "manage")
def add_participant(call: Call) -> Answer:
    room = _group_room(call)
    if call.text("source", "users") != "groups":
        call.talk.invite(room, call.actor, _user(call, "newParticipant", error="new-participant"))
        return Answer()
    group = Actor("groups", call.text("newParticipant"))
    if group.id not in call.talk.accounts.groups:
        raise Refusal(404)
    if group not in room.members:
        call.talk.seat(room, group)
        call.talk.add_event(room, call.actor, "group_added", subject=group)
    for user in call.talk.accounts.groups[group.id]:
        call.talk.invite(room, call.actor, Actor("users", user.id))
    return Answer()


@endpoints.on("DELETE", ROOM + "/attendees", "manage")
def remove_participant(call: Call) -> Answer:
    room = _group_room(call)
    member = _attendee(call, room)
    if member.role is Role.OWNER:
        raise Refusal(403)
    call.talk.remove(room, call.actor, member.actor)
    return Answer()


@endpoints.on("DELETE", ROOM + "/participants/self", "manage")
def leave(call: Call) -> Answer:
    room, member = call.membership()
    call.talk.remove(room, member.actor, member.actor)
    return Answer(call.no_data)


@endpoints.on("POST", ROOM + "/participants/active", "manage")
def join(call: Call) -> Answer:
    room = call.talk.rooms.get(call.text("token"))
    if room and call.actor not in room.members:
        if call.credential and room.listable:
            call.talk.seat(room, call.actor)
            call.talk.add_event(room, call.actor, "user_added", subject=call.actor)
        elif room.type is RoomType.PUBLIC:
            if not call.credential:
                call.cookie = call.new_cookie = secrets.token_hex(20)
            call.talk.seat(room, call.actor, Role.USER if call.credential else Role.GUEST)
    return call.described(call.membership()[0])


@endpoints.on("POST", ROOM + "/moderators", "manage")
def promote(call: Call) -> Answer:
    room = call.as_moderator()
    member = _attendee(call, room)
    if member.is_moderator:
        raise Refusal(400)
    member.role = Role.MODERATOR
    call.talk.add_event(room, call.actor, "moderator_promoted", subject=member.actor)
    return Answer()


@endpoints.on("PUT", ROOM + "/attendees/permissions", "manage")
def set_permissions(call: Call) -> Answer:
    member, bits = _attendee(call, _group_room(call)), call.number("permissions")
    if member.is_moderator:
        raise Refusal(403)
    results = {"set": bits, "add": member.permissions | bits, "remove": member.permissions & ~bits}
    result = results.get(call.text("method"))
    if result is None:
        raise Refusal(400)
    member.custom_permissions = result
    return Answer()


@endpoints.on("PUT", ROOM + "/read-only", "manage")
def set_read_only(call: Call) -> Answer:
    room, wanted = _group_room(call), bool(call.number("state"))
    if room.read_only != wanted:
        room.read_only = wanted
        call.talk.add_event(room, call.actor, "read_only" if wanted else "read_only_off")
    return call.changed(room)


@endpoints.on("PUT", ROOM + "/webinar/lobby", "manage")
def set_lobby(call: Call) -> Answer:
    room, wanted = _group_room(call), bool(call.number("state"))
    if room.lobby != wanted:
        room.lobby = wanted
        call.talk.add_event(room, call.actor, "lobby_non_moderators" if wanted else "lobby_none")
    return call.described(room)


@endpoints.on("POST", ROOM + "/public", "manage")
def allow_guests(call: Call) -> Answer:
    room = _group_room(call)
    if room.type is not RoomType.PUBLIC:
        room.type = RoomType.PUBLIC
        call.talk.add_event(room, call.actor, "guests_allowed")
    return call.changed(room)


@endpoints.on("DELETE", ROOM + "/public", "manage")
def disallow_guests(call: Call) -> Answer:
    room = _group_room(call)
    if room.type is RoomType.PUBLIC:
        room.type = RoomType.GROUP
        call.talk.add_event(room, call.actor, "guests_disallowed")
    return call.changed(room)


@endpoints.on("PUT", ROOM + "/listable", "manage")
def set_listable(call: Call) -> Answer:
    room, scope = _group_room(call), call.number("scope")
    if scope not in _LISTABLE:
        raise call.refusal(400, "value")
    if room.listable != scope:
        room.listable = scope
        call.talk.add_event(room, call.actor, _LISTABLE[scope])
    return call.changed(room)


@endpoints.on("POST", ROOM + "/message-expiration", "manage")
def set_expiry(call: Call) -> Answer:
    room, seconds = call.as_moderator(), call.number("seconds")
    if seconds < 0:
        raise Refusal(400, data={"error": "seconds"})
    room.expiry_seconds = seconds
    event = "message_expiration_enabled" if seconds else "message_expiration_disabled"
    call.talk.add_event(room, call.actor, event, text=f"{seconds} seconds")
    return call.changed(room)


def _welcome(talk: Talk, actor: Actor) -> None:
    """A user's first room list creates rooms that nobody asked for."""
    if actor in talk.welcomed:
        return
    talk.welcomed.add(actor)
    system = Actor("guests", "system")
    news = talk.create_room(actor.id, RoomType.CHANGELOG, actor, creator=system)
    news.read_only, news.members[actor].role = True, Role.USER
    talk.add_row(news, Actor("bots", "changelog"), text=f"## New in Talk {talk.version}")
    notes = talk.create_room("Note to self", RoomType.NOTE_TO_SELF, actor, creator=system)
    notes.object_type = "note_to_self"
    if talk.version >= 22:  # an ordinary group room, but for its object type
        sample = talk.create_room("Let's get started!", RoomType.GROUP, actor, creator=system)
        sample.object_type = "sample"
        talk.add_row(sample, Actor("bots", "sample"), text="Try a reply or a reaction.")


def _one_to_one(call: Call, owner: Actor, other: Actor) -> Answer:
    if other == owner:
        raise call.refusal(403, "invite")
    status = 200 if frozenset((owner, other)) in call.talk.direct_chats else 201
    return call.described(call.talk.open_direct_chat(owner, other), status)


def _group_room(call: Call) -> Room:
    room = call.as_moderator()
    if room.type is RoomType.ONE_TO_ONE:
        raise Refusal(400)
    return room


def _user(call: Call, parameter: str, error: str) -> Actor:
    user = call.talk.accounts.find(call.text(parameter, ""))
    if not user:
        raise call.refusal(404, error)
    return Actor("users", user.id)


def _attendee(call: Call, room: Room) -> Member:
    for member in room.members.values():
        if member.attendee_id == call.number("attendeeId"):
            return member
    raise Refusal(404)
