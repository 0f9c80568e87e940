"""What a piece of work has to say to a caller who fetches it, for the screen and for the ear."""

from collections.abc import Iterator

from talkbridge.api import speech
from talkbridge.core import Work
from talkbridge.core.descriptions import answer_text, default_answer, result_text
from talkbridge.language import Message, Text, english
from talkbridge.store import Store
from talkbridge.store.tasks import Task

_MOST_SPOKEN = 6  # answers, results and notices that share one digest


def answer_of(task: Task, store: Store) -> Text:
    """The task's answer, or a stand-in for it. It is empty only for a resume, or before the task ends."""
    if (text := answer_text(task)) or not task.ended_at or task.resumes:
        return text
    if task.silent:
        return Message("api_speech.nothing")
    return default_answer(store.proposals.of_task(task.id), said_more=bool(store.tasks.parts(task)))


class Digest:
    """The answers, notices and results of one piece of work, in order."""

    def __init__(self, work: Work, store: Store) -> None:
        self._work = work
        self._store = store

    @property
    def status(self) -> Message:
        """How work that has ended went, in a word or two."""
        endings = self._work.endings
        if "unknown" in endings:
            return Message("api_status.unknown")
        if self._work.state == "failed":
            ran = endings == {"done"}  # whatever followed
            return Message("api_status.partly_done") if ran else Message("api_status.failed")
        if endings <= {"done"}:
            return Message("api_status.done")
        return Message("api_status.partly_done") if "done" in endings else Message("api_status.not_run")

    @property
    def detail_url(self) -> str | None:
        urls = [task.detail_url or "" for task in reversed(self._work.tasks)]
        return next((url for url in urls if url.startswith(("https://", "http://"))), None)

    @property
    def text(self) -> str:
        """All that has been said, unchanged and uncut."""
        return "\n".join(english(text) for text, _ in self._news())

    def spoken(self, *, whole: bool = False) -> list[str]:
        """The same for the ear. When there is too much, good notices give way first, then the oldest."""
        news = list(self._news(aloud=True))
        ranked = sorted(range(len(news)), key=lambda index: (news[index][1], -index))
        lines = [speech.spoken(english(news[index][0]), None) for index in sorted(ranked[:_MOST_SPOKEN])]
        lines = list(filter(None, lines)) or ([english(speech.UNSPEAKABLE)] if news else [])
        return lines if whole else speech.share(lines)

    def _news(self, *, aloud: bool = False) -> Iterator[tuple[Text, bool]]:
        """Each text in order, and whether it is a mere notice of success."""
        for task, proposals in zip(self._work.tasks, self._work.rounds, strict=True):
            parts = self._store.tasks.parts(task)
            for part in parts:
                if part.kind == "notice":
                    text = part.text if part.ok else Message("task_answer.failed", reason=part.text)
                    yield text, bool(part.ok)
            is_decided = proposals and all(each.ended_at for each in proposals)  # so it needs no stand-in
            if answer := answer_text(task) if is_decided else answer_of(task, self._store):
                yield answer, False
            yield from ((part.text, False) for part in parts if part.kind == "file")
            yield from ((result_text(each, aloud=aloud), False) for each in proposals if each.ended_at)
