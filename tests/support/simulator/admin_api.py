"""What only the administrator may do: make, disable and delete users, make groups, and set quotas."""

from tests.support.simulator.accounts import Accounts, User
from tests.support.simulator.calls import OCS, Answer, Call, Endpoints, Refusal
from tests.support.simulator.rooms import Actor, RoomType
from tests.support.simulator.talk import ADMIN

USERS = OCS + "/cloud/users"

endpoints = Endpoints()


@endpoints.on("POST", USERS, "account")
def create_user(call: Call) -> Answer:
    accounts, user_id = _accounts(call), call.text("userid")
    if accounts.find(user_id):
        raise Refusal(400, "User already exists", code=102)
    accounts.add(user_id, call.text("password"), display_name=call.text("displayName", ""))
    return Answer({"id": user_id})


@endpoints.on("PUT", USERS + "/{user}", "account")
def edit_user(call: Call) -> Answer:
    user = _user(call)
    if call.text("key") == "email":
        user.cloud.email = call.text("value").lower()
        return Answer()
    if call.text("key") == "language":
        user.language = call.text("value")
        return Answer()
    if call.text("key") != "quota":
        raise Refusal(400, code=113)
    user.home.quota = None if call.text("value") == "none" else call.number("value")
    return Answer()


@endpoints.on("PUT", USERS + "/{user}/disable", "account")
def disable_user(call: Call) -> Answer:
    _accounts(call).disabled.add(_user(call))
    return Answer()


@endpoints.on("PUT", USERS + "/{user}/enable", "account")
def enable_user(call: Call) -> Answer:
    _accounts(call).disabled.discard(_user(call))
    return Answer()


@endpoints.on("DELETE", USERS + "/{user}", "account")
def delete_user(call: Call) -> Answer:
    """Their rows lose their author, and their direct chats are locked and can never be opened again."""
    talk, user = call.talk, _user(call)
    actor = Actor("users", user.id)
    for room in talk.rooms.values():
        for row in room.rows.after(0, 0):
            if row.actor == actor:
                row.actor = Actor("deleted_users", "deleted_users")
        if actor in room.members:
            talk.remove(room, call.actor, actor)
        if actor in room.pair:
            del talk.direct_chats[frozenset(room.pair)]
            room.type, room.name, room.pair = RoomType.FORMER_ONE_TO_ONE, user.display_name, ()
            room.read_only = True
            talk.add_event(room, call.actor, "read_only")
    talk.accounts.remove(user)
    return Answer()


@endpoints.on("POST", OCS + "/cloud/groups", "account")
def create_group(call: Call) -> Answer:
    groups, group = _accounts(call).groups, call.text("groupid")
    if group in groups:
        raise Refusal(400, "group exists", code=102)
    groups[group] = []
    return Answer()


@endpoints.on("POST", USERS + "/{user}/groups", "account")
def add_to_group(call: Call) -> Answer:
    members, user = _members(call), _user(call)
    if user not in members:
        members.append(user)
    return Answer()


@endpoints.on("DELETE", USERS + "/{user}/groups", "account")
def remove_from_group(call: Call) -> Answer:
    members, user = _members(call), _user(call)
    if user in members:
        members.remove(user)
    return Answer()


def _accounts(call: Call) -> Accounts:
    if call.user.id != ADMIN:
        raise Refusal(403, "Logged in account must be at least a sub admin")
    return call.talk.accounts


def _user(call: Call) -> User:
    if user := _accounts(call).find(call.text("user")):
        return user
    raise Refusal(400, code=103)


def _members(call: Call) -> list[User]:
    members = _accounts(call).groups.get(call.text("groupid"))
    if members is None:
        raise Refusal(400, code=102)
    return members
