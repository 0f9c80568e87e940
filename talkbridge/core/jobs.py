"""Builds what a handler is given: the request with its history, and a resume's outcomes."""

import json
from dataclasses import replace
from typing import cast

from talkbridge.access import Access
from talkbridge.access.locales import Locale, language_of
from talkbridge.boundary import Ended, TaskJob
from talkbridge.core.history import History
from talkbridge.core.questions import asked_before
from talkbridge.language import english
from talkbridge.sdk.attachment import Attached
from talkbridge.sdk.request import Ending
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.tasks import Task


async def locale_of(task: Task, access: Access) -> Locale:
    """The time zone and language of whoever asked. A schedule has its own zone, and a phone its language."""
    locale = await access.locales.load(task.user)
    if task.origin is Origin.SCHEDULE and (
        schedule := access.config.schedules.get(task.context.get("schedule", ""))
    ):
        locale = replace(locale, zone=schedule.timezone, zone_assumed=False)
    if language := language_of(str(task.context.get("locale", ""))):
        locale = replace(locale, language=language)
    return locale


def job_for(task: Task, history: History, locale: Locale, store: Store, access: Access) -> TaskJob:
    """All that the worker is given for a task. Every text in it is English."""
    room = access.rooms.get(task.room)
    return TaskJob(
        task=task.id,
        text=task.text,
        user=task.user,
        user_name=(task.person.name or task.person.id) if task.person else "",
        channel=task.origin.channel,
        room=access.rooms.name(task.room),
        room_title=access.rooms.seen_titles.get(task.room or "", ""),
        style=room.style if room else None,
        direct=task.room in access.rooms.direct,
        now=task.started_at or task.created_at,
        zone=locale.zone,
        zone_assumed=locale.zone_assumed,
        language=(room and room.chosen_language) or locale.language,
        context=task.context,
        attachments=[Attached(file.name, file.media_type, file.size, file.voice) for file in task.files],
        quote=task.quote,
        history=history.turns,
        history_cut=history.is_cut,
        personal=task.personal,
        has_documents=bool(access.config.agents[task.agent].documents),
        has_token_limit=bool(access.config.agents[task.agent].daily_tokens),
        notes=store.notes.as_json(task.user, task.agent),
        asked=None if task.resumes else asked_before(task, store),
        outcomes=_outcomes(task.resumes, store) if task.resumes else None,
    )


def _outcomes(resumed: int, store: Store) -> list[Ended]:
    """How each proposal of the task `resumed` ended, in the order in which it made them."""
    proposals = {proposal.number: proposal for proposal in store.proposals.of_task(resumed)}
    begun = sorted((each.started_at, each.number) for each in proposals.values() if each.started_at)
    order = {number: place for place, (_, number) in enumerate(begun, 1)}
    return [
        Ended(
            number=number,
            terms=proposals[number].terms,
            status=cast(Ending, proposals[number].state),
            text=english(proposals[number].result or ""),
            decided_by=proposals[number].decided_by,
            state=state,
            data=json.loads(proposals[number].data or "null"),
            order=order.get(number),
        )
        for number, state in store.proposals.resume_states(resumed)
    ]
