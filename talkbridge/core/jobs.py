"""Builds what a handler is given: the request with its history, and a resume's outcomes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from talkbridge.boundary import Attached, Ended, TaskJob
from talkbridge.clock import HOUR
from talkbridge.core.ports import Ports
from talkbridge.outputs import Failed
from talkbridge.request import Asked, Ending, Turn
from talkbridge.store import Store
from talkbridge.store.tasks import Task
from talkbridge.text import shorten, storable, words

HISTORY_REQUESTS = 20
HISTORY_CHARACTERS = 32_000
QUESTION_LASTS = HOUR

_LONGEST_TURN = 8000


def job_for(task: Task, ports: Ports) -> TaskJob:
    room = ports.access.rooms.get(task.room)
    return TaskJob(
        task=task.id,
        text=task.text,
        user=task.user,
        user_name=task.user_name or task.user or "",
        channel=task.channel,
        room=ports.access.rooms.name(task.room),
        style=room.style if room else None,
        direct=bool(room and room.match == "direct"),
        context=task.context,
        attachments=[Attached(file.name, file.media_type, file.size, file.voice) for file in task.files],
        quote=task.quote,
        history=_history(task, ports.store),
        asked=None if task.resumes else _asked(task, ports.store),
        outcomes=_outcomes(task.resumes, ports.store) if task.resumes else None,
    )


async def transcribed(task: Task, ports: Ports) -> Task:
    """The task with its voice messages as text, if its agent asks for that. Raises `Failed`."""
    settings = ports.access.config.agents[task.agent].transcribe
    voices = [file for file in task.files if file.voice]
    if not settings or not voices or task.resumes:
        return task
    for file in voices:
        content = await ports.rooms.download(file)
        said = storable(await ports.transcribe(settings, file.name, file.media_type, content))
        task = replace(task, quote=said) if file.quoted else replace(task, text=said)
    task = ports.store.tasks.set_transcript(task, task.text, task.quote)
    if any(not file.quoted for file in voices) and ports.rooms.is_decision(task):
        raise Failed("a voice message cannot decide a proposal. Type it instead.")
    return task


def match_choice(text: str, choices: Sequence[str]) -> str | None:
    """A name beats a number, and an exact name beats one that differs in case or punctuation."""
    if text.strip() in choices:
        return text.strip()
    said = words(text)
    named = [choice for choice in choices if said and "".join(words(choice)) == "".join(said)]
    if named:
        return named[0] if len(named) == 1 else None
    return next((choice for number, choice in enumerate(choices, 1) if said == [str(number)]), None)


def _history(task: Task, store: Store) -> list[Turn]:
    turns: list[Turn] = []
    characters = 0
    for text, answer, resumes, private in store.tasks.earlier_in_chat(task, HISTORY_REQUESTS):
        if private and not task.private:  # a model could repeat it in an answer that is not private
            continue
        earlier = [] if resumes else [Turn("user", shorten(text, _LONGEST_TURN))]
        earlier += [Turn("agent", shorten(answer, _LONGEST_TURN))] if answer else []
        characters += sum(len(turn.text) for turn in earlier)
        if characters > HISTORY_CHARACTERS:
            break
        turns = earlier + turns
    return turns


def _asked(task: Task, store: Store) -> Asked | None:
    before = store.tasks.latest_in_chat(task.chat, before=task.id) if task.chat else None
    if not before or not before.question or before.forgotten:
        return None
    if task.created_at - (before.ended_at or 0) > QUESTION_LASTS:
        return None
    question = before.question
    return Asked(question.text, question.state, match_choice(task.text, question.choices))


def _outcomes(resumed: int, store: Store) -> list[Ended]:
    proposals = {proposal.number: proposal for proposal in store.proposals.of_task(resumed)}
    return [
        Ended(
            number=number,
            terms=proposals[number].terms,
            status=cast(Ending, proposals[number].state),
            text=proposals[number].result or "",
            decided_by=proposals[number].decided_by,
            state=state,
            data=json.loads(proposals[number].data or "null"),
        )
        for number, state in store.proposals.resume_states(resumed)
    ]
