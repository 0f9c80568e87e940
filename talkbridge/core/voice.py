"""Turns a request's voice messages into text, for an agent that asks for that."""

from talkbridge.common.text import storable
from talkbridge.core.ports import Ports
from talkbridge.sdk.outputs import Failed
from talkbridge.store.tasks import Task


async def transcribed(task: Task, ports: Ports) -> Task:
    """Raises `Failed`."""
    agent = ports.access.config.agents[task.agent]
    voices = [file for file in task.files if file.voice]
    if not agent.transcribe or not voices or task.resumes or task.erased:
        return task
    with ports.clock.move_on_after(agent.timeout) as hearing:
        for file in voices:
            content = await ports.rooms.download(task, file)
            said = storable(await ports.transcribe(agent.transcribe, file.name, file.media_type, content))
            task = ports.store.tasks.set_transcript(task, file, said)
    if hearing.cancelled_caught:
        raise Failed("the voice message was not transcribed in time.")
    if any(not file.quoted for file in voices) and ports.rooms.is_decision(task):
        raise Failed("a voice message cannot decide a proposal. Type it instead.")
    return task
