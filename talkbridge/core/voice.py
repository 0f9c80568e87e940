"""Turns voice messages and other recordings into text, for an agent that has `transcribe`."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from talkbridge.common.clock import Clock
from talkbridge.common.text import storable
from talkbridge.config.sections import AgentConfig, TranscribeConfig
from talkbridge.core.rooms import RoomService
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store.tasks import Task, TaskTable

Transcriber: TypeAlias = Callable[[TranscribeConfig, str, str, bytes], Awaitable[str]]
"""Takes the settings and a recording's name, media type and content, and returns what was said."""

_VIDEOS = ("video/mp4", "video/quicktime", "video/webm")


def is_recording(media_type: str) -> bool:
    """Whether a transcription server can be expected to take a file of this type."""
    return media_type.startswith("audio/") or media_type in _VIDEOS


class VoiceMessages:
    """Downloads and transcribes a task's recordings, and stores their text as its request or its quote."""

    def __init__(self, tasks: TaskTable, clock: Clock, rooms: RoomService, transcribe: Transcriber) -> None:
        self._tasks = tasks
        self._clock = clock
        self._rooms = rooms
        self._transcribe = transcribe

    async def transcribed(self, task: Task, agent: AgentConfig) -> Task:
        """The task with its transcripts in place. Raises `Failed`."""
        voices = [file for file in task.files if file.voice]
        if not agent.transcribe or not voices or task.resumes or task.erased:
            return task
        with self._clock.move_on_after(agent.timeout) as transcribing:
            for file in voices:
                content = await (await self._rooms.find_attached(task, file)).download()
                said = await self.transcript(agent.transcribe, file.name, file.media_type, content)
                task = self._tasks.set_transcript(task, file, said)
        if transcribing.cancelled_caught:
            raise Failed(Message("task.transcript_late"))
        if any(not file.quoted for file in voices) and self._rooms.is_decision(task):
            raise Failed(Message("task.voice_decision"))
        return task

    async def transcript(self, settings: TranscribeConfig, name: str, media_type: str, content: bytes) -> str:
        """What is said in a recording. Raises `Failed`."""
        return storable(await self._transcribe(settings, name, media_type, content))
