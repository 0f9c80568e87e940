"""Prepares the write that saves a file."""

from http import HTTPStatus

from talkbridge.common.file_names import binary_suffix
from talkbridge.common.safe_display import show
from talkbridge.common.text import storable
from talkbridge.language import Message
from talkbridge.personal.account import AskerAccount, for_each
from talkbridge.personal.files import ENTRY_PROPERTIES, OwnFiles
from talkbridge.personal.times import when_text
from talkbridge.personal.write import Write
from talkbridge.sdk.nextcloud_actions import SaveFile
from talkbridge.sdk.outputs import Failed
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.multistatus import DavResource, propfind

LONGEST_CONTENT = 16_000  # characters, since the asker is shown all of it
DEEPEST_PATH = 20

_PROPERTIES = (*ENTRY_PROPERTIES, "d:getetag", "oc:permissions", "oc:share-types")


async def save_file(action: SaveFile, account: AskerAccount) -> Write:
    files = OwnFiles(account)
    path = await files.locate(action.target)
    parts, shown = path.split("/"), show(path or "/")
    if len(action.content) > LONGEST_CONTENT:
        raise Failed(Message("own_write.too_long", limit=LONGEST_CONTENT))
    if len(parts) > DEEPEST_PATH:
        raise Failed(Message("own_file.bad_path", path=shown))
    if binary_suffix(path):
        raise Failed(Message("own_file.not_text", path=shown))

    async def describe(depth: int) -> DavResource | None:
        try:
            found = await propfind(account.session, files.address("/".join(parts[:depth])), *_PROPERTIES)
        except TalkError as error:
            if error.status == HTTPStatus.BAD_REQUEST:
                raise Failed(Message("own_write.not_accepted", name=shown)) from None
            raise
        return next(iter(found), None)

    # Any folder above the file may be the one that is shared.
    *folders, old = await for_each(describe, range(1, len(parts) + 1))
    if action.target.rstrip().endswith("/") or (old and files.entry(old).is_folder):
        raise Failed(Message("own_file.is_folder", path=shown))
    if not all(folder and files.entry(folder).is_folder for folder in folders):
        raise Failed(Message("own_file.no_folder", path=show("/".join(parts[:-1]))))
    there = [each for each in (*folders, old) if each]
    if there and ("W" if old else "C") not in there[-1].text("oc:permissions"):
        raise Failed(Message("own_write.forbidden", name=shown))
    etag = old.text("d:getetag") if old else None
    if etag and account.versions.has_changed(files.address(path), etag):
        raise Failed(Message("own_write.changed", name=shown))
    details = []
    if old:
        entry = files.entry(old)
        details.append(Message("own_detail.replaces", count=entry.size, when=when_text(entry.modified)))
    if any(map(_is_shared, there)):
        details.append(Message("own_detail.shared_file"))
    return Write(
        scope="files",
        address=files.address(path),
        body=storable(action.content),
        etag=etag,
        target=shown,
        heading=Message("own_heading.replace_file", path=shown)
        if old
        else Message("own_heading.new_file", path=shown),
        details=details,
        done=Message("own_done.saved", path=shown),
    )


def _is_shared(resource: DavResource) -> bool:
    """Whether the asker has shared it, or it is a share (S) or a mount (M) such as a team folder."""
    return bool(resource.find("oc:share-type") or {"S", "M"} & {*resource.text("oc:permissions")})
