"""Doctor's checks of `documents:`."""

from collections.abc import AsyncIterator, Mapping

from talkbridge.config import Config
from talkbridge.index.files import BotFiles
from talkbridge.index.folders import FolderRecord, folder_fault, listed_paths
from talkbridge.sdk.agent import Finding
from talkbridge.talk.client.connection import HttpConnection, TalkError


async def check_folders(
    config: Config, known: Mapping[str, FolderRecord], connection: HttpConnection, bot: str
) -> AsyncIterator[Finding]:
    """Whether each listed folder is there, is the one that was accepted, and can be checked at a search."""
    if not (paths := listed_paths(config)):
        return
    files = BotFiles(connection, bot)
    records: dict[str, FolderRecord] = {}
    try:
        for path in paths:
            found, record = await files.folder(path), known.get(path, FolderRecord())
            records[path] = record.seeing(found[0].id, found[1]) if found else record.seeing(None, "")
        ids = {each.seen for each in records.values() if each.seen}
        located = {each.id for each in await files.locate(ids)}
    except TalkError as error:
        yield Finding("FAIL", f"documents: a proxy may not let PROPFIND or SEARCH through: {error}")
        return
    for name, agent in config.agents.items():
        for path, readers in agent.documents.items():
            subject, record = f"agent {name}: documents {path}", records[path]
            if fault := folder_fault(path, agent.documents, records):
                yield Finding("FAIL", f"{subject}: {fault}")
            elif record.seen not in located:
                yield Finding("FAIL", f"{subject}: Nextcloud's search does not find it, so nothing is quoted")
            else:
                yield Finding("ok", f"{subject}: belongs to {record.owner}, for {', '.join(readers)}")
    if not any(room.match == "direct" for room in config.rooms.values()):
        yield Finding(
            "note", "documents: an answer that a room may not read is lost: add a room with `match: direct`"
        )
