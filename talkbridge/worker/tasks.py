"""Calls a handler or a `resume`, and passes on each output as it is returned or yielded."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Sequence
from contextlib import aclosing, closing, nullcontext, suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import anyio.from_thread
import anyio.lowlevel

from talkbridge.boundary import Attempt, Emitted, Ended, PastTurn, TaskJob, rounds_from_json
from talkbridge.common.text import storable
from talkbridge.language import Message, Text
from talkbridge.sdk.attachment import attachments_of
from talkbridge.sdk.outputs import Failed, File, Proposal, Reminder, Reply, ToolRound, ToolUse, Usage
from talkbridge.sdk.queries import Query
from talkbridge.sdk.reminders_and_notes import SaveNotes, SetReminder, TryReminder
from talkbridge.sdk.request import Outcome, Request, Turn
from talkbridge.worker.job import RunningJob, call, is_async
from talkbridge.worker.loading import LoadedAgent
from talkbridge.worker.merging import NOT_JSON, copied, same
from talkbridge.worker.outputs import convert
from talkbridge.worker.protocol import AnswerQuery, EmitOutputs
from talkbridge.worker.queries import decode_answer
from talkbridge.worker.terms import load_action

A = TypeVar("A")

_RECORDS_WAIT = 0.05  # seconds
_MOST_RECORDS = 10
_MOST_WITH_THE_RESULT = 100  # a longer list goes one by one, so that the core's limits can cut it off


class HandlerCall:
    """One call of a handler or a `resume`, from building its `Request` to its last output."""

    def __init__(self, job: RunningJob, given: TaskJob, loaded: LoadedAgent, memory: dict[str, Any]) -> None:
        self._job = job
        self._given = given
        self._loaded = loaded
        self._memory = memory
        self._notes: dict[str, Any] = json.loads(given.notes) if given.notes else {}
        self.returned: list[Emitted] = []
        """The outputs that travel with the result."""
        self._flushing_soon: asyncio.Task[None] | None = None
        self._personal = threading.Event()
        if given.personal:
            self._personal.set()

    async def run(self) -> Attempt:
        try:
            await self._call()
        except Exception:
            with suppress(Failed):
                await self._save_notes()
            raise
        await self._save_notes()
        return Attempt(ending="returned")

    async def _call(self) -> None:
        handler = self._handler()
        result = await call(handler if is_async(handler) else partial(self._drain, handler))
        if isinstance(result, AsyncIterator):
            async with aclosing(result):  # type: ignore[type-var]
                async for output in result:
                    await self._emit(output)
        else:
            await self._return(result if isinstance(result, list | tuple) else [result])

    async def _save_notes(self) -> None:
        if not (self._notes or self._given.notes):
            return
        try:
            before, after = json.loads(self._given.notes or "{}"), copied(self._notes)
        except NOT_JSON:
            raise Failed(Message("notes.not_json")) from None
        if not same(before, after):
            await self._send(SaveNotes(before, after))

    async def _remind(self, reminder: Reminder) -> None:
        """Set the reminder, or propose it if the daemon wants the asker's approval."""
        if not (text := storable(reminder.text).strip()):
            raise Failed(Message("reminders.no_text"))
        action = SetReminder(target=text, at=reminder.at, cron=reminder.cron, ask=reminder.ask)
        if self.returned:  # a private reply among them decides who may see it
            await self._flush()
        if not await self._send(TryReminder(action.model_dump_json())):
            await self._emit(Proposal(action))

    def _handler(self) -> Callable[[], Any]:
        agent, outcomes = self._loaded.agent, self._given.outcomes
        if self._given.out_of_tokens and not agent.checks_tokens:
            raise Failed(self._given.out_of_tokens)
        if outcomes is None:
            return partial(agent.handler, self._request())
        if not agent.resume:
            raise Failed(Message("job.cannot_resume"))
        return partial(agent.resume, self._request(), [self._outcome(ended) for ended in outcomes])

    def _drain(self, handler: Callable[[], Any]) -> Any:
        """Call a sync handler and, if it is a generator, emit all that it yields."""
        # One thread runs the whole generator, which may hold something tied to it, such as a connection.
        result = handler()
        if not isinstance(result, Iterator):
            return result
        with closing(result) if isinstance(result, Generator) else nullcontext():
            while not self._job.stopping.is_set():
                try:
                    output = next(result)
                except StopIteration as stop:
                    return stop.value
                anyio.from_thread.run(self._emit, output)
        return None

    async def _emit(self, output: object) -> None:
        """Send one output to the core, and wait for its effect.

        What nobody sees yet travels with the next output or with the result: the latest text, and for a
        moment a record of what was used, unless a limit on tokens has to act on it.
        """
        if isinstance(output, Reminder):
            await self._remind(output)
            return
        converted = partial(convert, output, self._loaded.agent)
        if isinstance(output, Text) and self.returned and isinstance(self.returned[-1], Reply):
            await self._flush()
        if output is None or isinstance(output, Text):
            self.returned += [converted()] if output else []
            await anyio.lowlevel.checkpoint()
            return
        emitted = await call(converted) if isinstance(output, File) else converted()
        self.returned.append(emitted)
        is_record = isinstance(output, Usage | ToolUse | ToolRound) and not self._given.has_token_limit
        if not is_record or len(self.returned) >= _MOST_RECORDS:
            await self._flush()
        elif not self._flushing_soon:
            self._flushing_soon = asyncio.create_task(self._flush_soon())

    async def _flush(self) -> None:
        outputs, self.returned = self.returned, []
        await self._job.call_host(EmitOutputs(outputs))

    async def _flush_soon(self) -> None:
        await asyncio.sleep(_RECORDS_WAIT)
        self._flushing_soon = None
        if self.returned and not self._job.ended:
            with suppress(Failed):  # the next output fails for the same reason
                await self._flush()

    async def _return(self, outputs: Sequence[object]) -> None:
        """Pass on the outputs that the handler returned, with the result if they are few and small."""
        if any(isinstance(output, Reply) and output.sensitivity == "private" for output in outputs[1:]):
            outputs = [Reply("", sensitivity="private"), *outputs]  # one private reply makes them all private
        if len(outputs) > _MOST_WITH_THE_RESULT or any(isinstance(each, File | Reminder) for each in outputs):
            for output in outputs:
                await self._emit(output)
        else:
            self.returned.extend(convert(item, self._loaded.agent) for item in outputs if item is not None)

    def _request(self) -> Request:
        given, zone = self._given, ZoneInfo(self._given.zone)
        return Request(
            given.text,
            user=given.user,
            user_name=given.user_name,
            agent=self._loaded.name,
            style=given.style,
            direct=given.direct,
            channel=given.channel,
            room=given.room,
            room_title=given.room_title,
            now=datetime.fromtimestamp(given.now, zone),
            zone_assumed=given.zone_assumed,
            language=given.language,
            options=self._loaded.options,
            context=given.context,
            attachments=attachments_of(given.attachments, self._send),
            quote=given.quote,
            history=[self._turn(turn, zone) for turn in given.history],
            history_cut=given.history_cut,
            memory=self._memory,
            notes=self._notes,
            folder=self._loaded.folder,
            asked=given.asked,
            out_of_tokens=given.out_of_tokens,
            stopping=self._job.stopping,
            _has_documents=given.has_documents,
            _send=self._send,
            _personal=self._personal,
        )

    def _turn(self, past: PastTurn, zone: ZoneInfo) -> Turn:
        return Turn(
            past.role,
            past.text,
            kind=past.kind,
            at=datetime.fromtimestamp(past.at, zone),
            message_id=past.message_id,
            quote=past.quote,
            attachments=attachments_of(past.attachments, self._send, task=past.task),
            rounds=rounds_from_json(past.rounds),
        )

    def _outcome(self, ended: Ended) -> Outcome:
        action = load_action(ended.terms, self._loaded.agent)
        return Outcome(
            ended.number,
            action,
            ended.status,
            ended.text,
            ended.decided_by,
            ended.state,
            ended.data,
            ended.order,
        )

    async def _send(self, query: Query[A], /) -> A:
        if query.is_personal:
            self._personal.set()
        reply = await self._job.call_host(AnswerQuery(type(query).__name__, query))
        return decode_answer(query, reply.answer)
