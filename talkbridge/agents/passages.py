"""Shows a model passages of the team's documents, and adds the sources of those that its answer used."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise

from talkbridge.agents.quoting import DATA_NOTE
from talkbridge.common.safe_display import show
from talkbridge.common.search_terms import words_of
from talkbridge.documents.document import DocumentPart
from talkbridge.language import Message, Text, english
from talkbridge.sdk.documents import Passage
from talkbridge.sdk.outputs import Failed, Reply
from talkbridge.sdk.request import Request

AT_ONCE = 4

_FOUND = (
    f"Passages from the team's documents. {DATA_NOTE}. If you use one, cite its number, "
    "as in [1], and write no link. If you are asked what they do not say, say that you found nothing on it."
)
_NOTHING = "(A search of the team's documents found nothing. If the answer would be in them, say so.)"
# In a group, the search that nobody asked for leaves out weak matches which the room may not read.
_NOTHING_CLOSE = (
    "(A first search of the team's documents found nothing close. If the answer may be in them, search "
    "them if you can. Otherwise say that you found nothing, and that a direct chat searches further.)"
)
_CITATION = re.compile(r" ?(?<![A-Za-z0-9_)])\[(\d{1,3}(?:, ?\d{1,3})*)\](?!\()")
_SOURCES = re.compile(r"\n\n.+(?:\n- \[[\d, ]+\] .+/index\.php/f/\d+)+\Z")
_LEAST_ECHO = 0.25  # of an answer's pairs of words


class ShownPassages:
    """The passages that one run of a model has been shown, each with its number."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._shown: list[Passage] = []

    async def for_request(self) -> list[str]:
        """What to show with the request, so that a model with no tools can answer too."""
        request = self._request
        if not request.documents:
            return []
        try:
            return [await self.search(f"{request.text}\n{request.quote or ''}", unasked=True)]
        except Failed as failed:
            return [f"(The team's documents gave no answer. If you need them, say: {failed})"]

    async def search(self, text: str, *, unasked: bool = False) -> str:
        """The best passages as the model reads them. Raises `Failed`."""
        found = await self._request.documents.asearch(text, AT_ONCE, unasked=unasked)
        self._shown += [each for each in dict.fromkeys(found) if each not in self._shown]
        if found:
            return "\n".join([_FOUND, *map(self._quoted, found)])
        return _NOTHING_CLOSE if unasked and self._request.user and not self._request.direct else _NOTHING

    def with_sources(self, answer: Text) -> Text | Reply:
        """The answer with a link to each file that it used. One that may be read aloud has only the first."""
        if not self._shown or not (used := self._used(english(answer))):
            return answer
        if self._request.spoken:
            bare = _CITATION.sub("", answer) if isinstance(answer, str) else answer
            return Reply(bare, detail_url=used[0].link)
        links = dict.fromkeys(each.link for each in used)
        sources = [self._source([each for each in used if each.link == link]) for link in links]
        return Message("documents.with_sources", answer=answer, sources=sources, count=len(sources))

    def _used(self, answer: str) -> list[Passage]:
        """Those that the answer cites or, since a small model cites none, those whose words it repeats."""
        cited = {int(number) for found in _CITATION.findall(answer) for number in found.split(",")}
        if used := [each for number, each in enumerate(self._shown, 1) if number in cited]:
            return used
        own = _pairs(answer) - _pairs(self._request.text)
        echoes = {each: _weight(own & _pairs(each.text)) for each in self._shown}
        least = max(_LEAST_ECHO * len(own), max(echoes.values()) / 2, 1)
        return [each for each, echo in echoes.items() if echo >= least]

    def _quoted(self, passage: Passage) -> str:
        names = [passage.path, passage.heading, english(_place(passage) or "")]
        label = json.dumps(", ".join(filter(None, names)), ensure_ascii=False)
        lines = (f"> {line}" for line in passage.text.splitlines() if line)
        return "\n".join([f"[{self._number(passage)}] {label}", *lines])

    def _source(self, passages: Sequence[Passage]) -> Message:
        """The line for one file."""
        numbers = ", ".join(str(self._number(each)) for each in passages)
        path, link = show(passages[0].path), passages[0].link
        places: list[Text] = []
        for each in passages:
            if (place := _place(each) or (each.heading and show(each.heading))) and place not in places:
                places.append(place)
        if places:
            return Message(
                "documents.source_with_place", numbers=numbers, path=path, places=places, link=link
            )
        return Message("documents.source", numbers=numbers, path=path, link=link)

    def _number(self, passage: Passage) -> int:
        return self._shown.index(passage) + 1


def without_sources(answer: str) -> str:
    """An earlier answer as the model should recall it. Shown its sources, it would make up the next ones."""
    if "/index.php/f/" not in answer or not (sources := _SOURCES.search(answer)):
        return answer
    return _CITATION.sub("", answer[: sources.start()])


def _place(passage: Passage) -> Message | None:
    sheet = passage.sheet and show(passage.sheet)
    return DocumentPart("", page=passage.page, sheet=sheet, slide=passage.slide).place


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(words_of(text)))


def _weight(pairs: set[tuple[str, str]]) -> int:
    """How much a shared pair of words counts. One with a number is seldom shared by chance."""
    return sum(3 if any(map(str.isdecimal, pair)) else 1 for pair in pairs)
