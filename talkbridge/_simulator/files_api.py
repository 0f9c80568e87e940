"""Just enough WebDAV to upload and download a file, and sharing one in a room."""

import json
from urllib.parse import quote

from starlette.responses import Response

from talkbridge._simulator.accounts import File
from talkbridge._simulator.calls import BLANKS, OCS, Answer, Call, Endpoints, Refusal
from talkbridge._simulator.chat_api import reference_of
from talkbridge._simulator.rooms import MAY_POST, Share
from talkbridge._simulator.views import media_type

DAV = "/remote.php/dav/files/{owner}/{path:path}"
ROOM_SHARE = 10

endpoints = Endpoints()


@endpoints.on("MKCOL", DAV, "upload")
def make_folder(call: Call) -> Response:
    _own_files(call)
    return Response(status_code=201)  # a folder is only a part of its files' paths


@endpoints.on("PUT", DAV, "upload")
def upload(call: Call) -> Response:
    files, path = _own_files(call), call.text("path")
    if path in files:
        files[path].content = call.body
        return Response(status_code=204)
    files[path] = File(call.talk.next_id("file"), call.body)
    return Response(status_code=201)


@endpoints.on("GET", DAV, "download")
def download(call: Call) -> Response:
    file, name = _file(call), quote(call.text("path").rpartition("/")[2])
    kind = media_type(name)
    headers = {
        "Content-Type": f"{kind};charset=UTF-8" if kind.startswith("text/") else kind,
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}; filename=\"{name}\"",
    }
    return Response(file.content, headers=headers)


@endpoints.on("DELETE", DAV, "upload")
def delete(call: Call) -> Response:
    _file(call).deleted = True
    del call.user.files[call.text("path")]
    return Response(status_code=204)


@endpoints.on("POST", OCS + "/apps/files_sharing/api/v1/shares", "share")
def share(call: Call) -> Answer:
    path = call.text("path").lstrip("/")
    file, name = call.user.files.get(path), path.rpartition("/")[2]
    if not file or call.number("shareType") != ROOM_SHARE:
        raise Refusal(404, "Wrong path, file/folder does not exist")
    room = call.talk.rooms.get(call.text("shareWith"))
    member = room.members.get(call.actor) if room else None
    if not room or not member or room.read_only or not member.permissions & MAY_POST:
        raise Refusal(404, "Conversation not found")
    details = json.loads(call.text("talkMetaData", "") or "{}")
    voice = details.get("messageType") == "voice-message" and media_type(name) in ("audio/wav", "audio/mpeg")
    for actor in room.members:
        if user := call.talk.accounts.find(actor.id):
            user.path_of(file, name)
    call.talk.add_row(
        room,
        call.actor,
        text=details.get("caption", "").strip(BLANKS) or "{file}",
        type="voice-message" if voice else "comment",
        share=Share(file, name),
        reference=reference_of(call),
    )
    target = f"/{{TALK_PLACEHOLDER}}/{name}"
    return Answer({"id": str(call.talk.next_id("share")), "share_type": ROOM_SHARE, "file_target": target})


def _own_files(call: Call) -> dict[str, File]:
    if call.text("owner") != call.user.id:
        raise Refusal(404)
    return call.user.files


def _file(call: Call) -> File:
    file = _own_files(call).get(call.text("path"))
    if not file or file.deleted:
        raise Refusal(404)
    return file
