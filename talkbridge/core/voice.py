"""Turns a request's voice messages into text, for an agent that asks for that."""

from dataclasses import replace

from talkbridge.core.ports import Ports
from talkbridge.outputs import Failed
from talkbridge.store.tasks import Task
from talkbridge.text import storable


async def transcribed(task: Task, ports: Ports) -> Task:
    """Raises `Failed`."""
    agent = ports.access.config.agents[task.agent]
    voices = [file for file in task.files if file.voice]
    if not agent.transcribe or not voices or task.resumes:
        return task
    with ports.clock.move_on_after(agent.timeout) as hearing:
        for file in voices:
            content = await ports.rooms.download(file)
            said = storable(await ports.transcribe(agent.transcribe, file.name, file.media_type, content))
            task = replace(task, quote=said) if file.quoted else replace(task, text=said)
    if hearing.cancelled_caught:
        raise Failed("the voice message was not transcribed in time.")
    task = ports.store.tasks.set_transcript(task, task.text, task.quote)
    if any(not file.quoted for file in voices) and ports.rooms.is_decision(task):
        raise Failed("a voice message cannot decide a proposal. Type it instead.")
    return task
