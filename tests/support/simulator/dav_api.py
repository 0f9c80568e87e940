"""Just enough WebDAV to keep, list and find files, and to ask for a user's groups."""

import re
from email.utils import formatdate
from urllib.parse import quote, quote_plus, unquote, urlsplit
from xml.sax.saxutils import escape

from starlette.responses import Response

from tests.support.simulator.calls import Call, Endpoints, Refusal
from tests.support.simulator.files import File, Home

FILES = "/remote.php/dav/files/{owner}/{path:path}"
PRINCIPALS = "/remote.php/dav/principals"
MAX_NAME = 250  # bytes
FOLDER_SIZE = 4096  # what must be free for a new folder

_FORBIDDEN_NAME = re.compile(r"[\\\x00-\x1f]|^\.htaccess$|\.(file)?part$", re.IGNORECASE)
_XML = "application/xml; charset=utf-8"
_NAMESPACES = 'xmlns:d="DAV:" xmlns:s="http://sabredav.org/ns"'
_ERRORS = {
    400: "InvalidPath",
    404: "NotFound",
    405: "MethodNotAllowed",
    409: "Conflict",
    412: "PreconditionFailed",
    507: "InsufficientStorage",
}

endpoints = Endpoints()


@endpoints.on("MKCOL", FILES, "upload")
def make_folder(call: Call) -> Response:
    home, path = _place(call)
    if home.find(path):
        return _error(405)
    if status := _obstacle(home, path, FOLDER_SIZE, if_no_folder=409):
        return _error(status)
    home.files[path] = File(call.talk.next_id("file"), home, path, is_folder=True, modified=call.talk.now())
    return _empty(201)


@endpoints.on("PUT", FILES, "upload")
def upload(call: Call) -> Response:
    home, path = _place(call)
    file = home.find(path)
    if status := _obstacle(home, path, len(call.body) - (file.size if file else 0), if_no_folder=404):
        return _error(status)
    if file:
        file.content = call.body
    else:
        home.files[path] = File(call.talk.next_id("file"), home, path, call.body, modified=call.talk.now())
    return _empty(204 if file else 201)


@endpoints.on("GET", FILES, "download")
def download(call: Call) -> Response:
    home, path = _place(call)
    if not (file := home.find(path)):
        return _error(404)
    if file.is_folder:
        return _empty(200)
    if call.headers.get("If-Match") not in (None, f'"{file.etag}"'):
        return _error(412)
    kind, name = file.media_type, quote(path.rpartition("/")[2])
    headers = {
        "Content-Type": f"{kind};charset=UTF-8" if kind.startswith("text/") else kind,
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}; filename=\"{name}\"",
    }
    return Response(file.content, headers=headers)


@endpoints.on("DELETE", FILES, "upload")
def delete(call: Call) -> Response:
    home, path = _place(call)
    if not (file := home.find(path)):
        return _error(404)
    if file.home is home and call.headers.get("X-NC-Skip-Trashbin") != "true":
        home.trash_size += file.size
    home.delete(path)
    return _empty(204)


@endpoints.on("PROPFIND", FILES, "upload")
def describe(call: Call) -> Response:
    """Whatever was asked for, the answer is all that the bridge ever asks for."""
    home, path = _place(call)
    files = {"": File(0, home, "", is_folder=True)} | home.visible()
    if path and not home.find(path):
        return _error(404)
    children = [known for known in files if known and known.rpartition("/")[0] == path]
    paths = [path] if call.headers.get("Depth") == "0" else [path, *children]
    return _listing(call, {each: files[each] for each in paths})


@endpoints.on("SEARCH", "/remote.php/dav/", "download")
def find_by_id(call: Call) -> Response:
    ids = set(map(int, re.findall(rb"<d:literal>(\d+)<", call.body)))
    if call.body.count(b"<d:eq>") > 100:
        return _error(500)
    found = call.user.home.visible().items()
    return _listing(call, {path: file for path, file in found if file.id in ids and not file.deleted})


@endpoints.on("MOVE", FILES, "upload")
def move(call: Call) -> Response:
    home, path = _place(call)
    home.move(path, unquote(call.headers["Destination"]).partition(f"/files/{call.user.id}/")[2])
    return _empty(201)


def _listing(call: Call, files: dict[str, File]) -> Response:
    responses = "".join(_described(call, path, file) for path, file in files.items())
    namespaces = f'{_NAMESPACES} xmlns:oc="http://owncloud.org/ns"'
    body = f'<?xml version="1.0"?>\n<d:multistatus {namespaces}>{responses}</d:multistatus>\n'
    return Response(body, 207, media_type=_XML)


@endpoints.on("PROPFIND", PRINCIPALS + "/users/{user:path}", "groups")
def groups_of_user(call: Call) -> Response:
    """The answer is `principal-URL` or `language` if that was asked for, and otherwise `group-membership`."""
    accounts, user_id = call.talk.accounts, call.text("user").rstrip("/")
    if not call.signed_in or not (user := accounts.find(user_id)):
        return _error(404)
    root = urlsplit(call.talk.url).path + PRINCIPALS
    groups = [group for group, members in accounts.groups.items() if user in members]
    hrefs = "".join(f"<d:href>{root}/groups/{quote_plus(group)}/</d:href>" for group in groups)
    found = f"<d:group-membership>{hrefs}</d:group-membership>" if hrefs else "<d:group-membership/>"
    if b"principal-URL" in call.body:
        found = f"<d:principal-URL><d:href>{root}/users/{quote(user.id)}/</d:href></d:principal-URL>"
    if b"<nc:language" in call.body:
        found = f'<x1:language xmlns:x1="http://nextcloud.com/ns">{user.language}</x1:language>'
    body = (
        f'<?xml version="1.0"?>\n<d:multistatus {_NAMESPACES}>'
        f"<d:response><d:href>{root}/users/{quote(user_id)}/</d:href>"
        f"<d:propstat><d:prop>{found}</d:prop><d:status>HTTP/1.1 200 OK</d:status></d:propstat>"
        "</d:response></d:multistatus>\n"
    )
    return Response(body, 207, media_type=_XML)


def _described(call: Call, path: str, file: File) -> str:
    href = urlsplit(call.talk.url).path + quote(f"/remote.php/dav/files/{call.user.id}/{path}")
    modified = max((each.modified for each in file.home.under(file.path).values()), default=0)
    kind = "<d:resourcetype><d:collection/></d:resourcetype>"
    if not file.is_folder:
        kind = f"<d:getcontentlength>{file.size}</d:getcontentlength>"
        kind += f"<d:getcontenttype>{file.media_type}</d:getcontenttype>"
    return (
        f"<d:response><d:href>{href}{'/' if file.is_folder else ''}</d:href><d:propstat><d:prop>"
        f"<d:getlastmodified>{formatdate(modified, usegmt=True)}</d:getlastmodified>"
        f"<oc:size>{file.size}</oc:size><oc:owner-id>{escape(file.home.owner)}</oc:owner-id>"
        f'<oc:fileid>{file.id}</oc:fileid><d:getetag>"{file.etag}"</d:getetag>{kind}'
        "</d:prop><d:status>HTTP/1.1 200 OK</d:status></d:propstat></d:response>"
    )


def _place(call: Call) -> tuple[Home, str]:
    if call.text("owner") != call.user.id:
        raise Refusal(404)
    return call.user.home, call.text("path").strip("/")


def _obstacle(home: Home, path: str, size: int, if_no_folder: int) -> int | None:
    """The status with which a write is refused, if it is."""
    folder, _, name = path.rpartition("/")
    if not home.has_folder(folder):
        return if_no_folder
    if _FORBIDDEN_NAME.search(name) or len(name.encode()) > MAX_NAME:
        return 400
    return None if home.has_room_for(size) else 507


def _empty(status: int) -> Response:
    return Response(status_code=status, headers={"Content-Type": "text/html; charset=UTF-8"})


def _error(status: int) -> Response:
    exception = f"<s:exception>Sabre\\DAV\\Exception\\{_ERRORS[status]}</s:exception>"
    body = f'<?xml version="1.0" encoding="utf-8"?>\n<d:error {_NAMESPACES}>{exception}</d:error>\n'
    return Response(body, status, media_type=_XML)
