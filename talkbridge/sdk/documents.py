"""`request.documents`: a search of the team's documents."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from talkbridge.sdk.queries import Query, SendQuery, from_thread


@dataclass(frozen=True, slots=True)
class Passage:
    """A few paragraphs of one document."""

    path: str
    """As the bot's account sees it, so it starts with a folder of `documents:`."""
    link: str
    """It opens the file for those who have it in Nextcloud."""
    text: str
    _: KW_ONLY
    heading: str | None = None
    page: int | None = None
    sheet: str | None = None
    slide: int | None = None


@dataclass(frozen=True, slots=True)
class SearchDocuments(Query[Sequence[Passage]]):
    """Asks for the passages that best match a text, among those that the asker may read."""

    text: str
    limit: int
    unasked: bool = False


@dataclass(frozen=True, slots=True)
class TeamDocuments:
    """The folders in the agent's `documents:`. It is false if there are none."""

    _send: SendQuery
    _has_folders: bool

    def __bool__(self) -> bool:
        return self._has_folders

    def search(self, text: str, limit: int = 5, *, unasked: bool = False) -> Sequence[Passage]:
        """For a sync handler: the best passages first. The answer then goes only to those who may read them.

        `unasked` is for a text that may be small talk. Weak matches are then left out.
        """
        return from_thread("search", lambda: self.asearch(text, limit, unasked=unasked))

    async def asearch(self, text: str, limit: int = 5, *, unasked: bool = False) -> Sequence[Passage]:
        """The same, for an async handler. Raises `Failed` if the documents cannot be searched."""
        return await self._send(SearchDocuments(text, int(limit), unasked))
