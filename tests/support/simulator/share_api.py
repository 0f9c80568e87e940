"""Sharing a file or a folder in a room, or with a user."""

import json

from tests.support.simulator.calls import BLANKS, OCS, Answer, Call, Endpoints, Refusal
from tests.support.simulator.chat_api import MAX_LENGTH, is_replyable, reference_of
from tests.support.simulator.files import File
from tests.support.simulator.rooms import MAY_POST, Room

USER_SHARE = 0
ROOM_SHARE = 10
_VOICE_TYPES = ("audio/wav", "audio/mpeg")

endpoints = Endpoints()


@endpoints.on("POST", OCS + "/apps/files_sharing/api/v1/shares", "share")
def share(call: Call) -> Answer:
    _count(call)
    file = call.user.home.find(call.text("path").strip("/"))
    if not call.talk.settings.sharing:
        raise Refusal(404, "Share API is disabled")
    if not file or call.number("shareType") not in (USER_SHARE, ROOM_SHARE):
        raise Refusal(404, "Wrong path, file/folder does not exist")
    if call.number("shareType") == USER_SHARE:
        call.talk.accounts.get(call.text("shareWith")).home.files.setdefault(file.name, file)
        return Answer({"id": str(call.talk.next_id("share")), "share_type": USER_SHARE})
    room = call.talk.rooms.get(call.text("shareWith"))
    member = room.members.get(call.actor) if room else None
    if not room or not member or room.read_only or not member.permissions & MAY_POST:
        raise Refusal(404, "Conversation not found")
    is_posted = _post(call, room, file)
    if file in room.shared:  # too late: the second message is already there
        raise Refusal(
            403, "Path is already shared with this conversation" if is_posted else "Failed to create share."
        )
    room.shared.add(file)
    for home in call.talk.homes(room):
        home.path_of(file)
    target = f"/{{TALK_PLACEHOLDER}}/{file.name}"
    return Answer({"id": str(call.talk.next_id("share")), "share_type": ROOM_SHARE, "file_target": target})


def _count(call: Call) -> None:
    """Apply Nextcloud's rate limit. Its answer has no Retry-After."""
    talk = call.talk
    times = [at for at in talk.share_times[call.actor] if at > talk.now() - talk.settings.share_period]
    if len(times) >= talk.settings.most_shares:
        raise Refusal(429)
    talk.share_times[call.actor] = [*times, talk.now()]


def _post(call: Call, room: Room, file: File) -> bool:
    """Return whether the message was stored. Unlike a plain post, this drops a parent that it cannot use."""
    details = json.loads(call.text("talkMetaData", "") or "{}")
    stored = {"share": "1", "metaData": details | {"mimeType": file.media_type}}
    as_json = json.dumps({"message": "file_shared", "parameters": stored}, separators=(",", ":"))
    if len(as_json.replace("/", r"\/")) > MAX_LENGTH:  # as PHP encodes it
        return False
    is_voice = details.get("messageType") == "voice-message" and file.media_type in _VOICE_TYPES
    reply_to, thread_id = int(details.get("replyTo") or 0), int(details.get("threadId") or 0)
    reply_to = reply_to if is_replyable(call, room, reply_to) else 0
    row = call.talk.add_row(
        room,
        call.actor,
        text=details.get("caption", "").strip(BLANKS) or "{file}",
        type="voice-message" if is_voice else "comment",
        file=file,
        parent_id=reply_to or (thread_id if thread_id in room.threads else 0),
        is_reply=bool(reply_to),
        reference=reference_of(call),
        silent=bool(details.get("silent")),
    )
    if call.talk.version >= 22 and not row.parent_id and (title := details.get("threadTitle", "").strip()):
        call.talk.start_thread(room, row, title)
    return True
