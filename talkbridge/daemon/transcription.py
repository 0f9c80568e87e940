"""Turns a recording into text, through an OpenAI-compatible `/audio/transcriptions`."""

from pathlib import PurePosixPath

import httpx
from pydantic import BaseModel, ValidationError

from talkbridge.common import endpoint
from talkbridge.common.text import storable, words
from talkbridge.config.sections import TranscribeConfig
from talkbridge.language import Message
from talkbridge.language.server_status import explain_status
from talkbridge.sdk.outputs import Failed

_SILENCE = "[BLANK_AUDIO]"  # as whisper.cpp writes it


class _Transcript(BaseModel):
    text: str


async def transcribe(settings: TranscribeConfig, name: str, media_type: str, content: bytes) -> str:
    """The words in a recording. Raises `Failed` if there are none. The caller sets the time limit."""
    text = (await transcript_of(settings, name, media_type, content)).replace(_SILENCE, "")
    if not words(text):
        raise Failed(Message("transcription.no_words"))
    return storable(text.strip())


async def transcript_of(settings: TranscribeConfig, name: str, media_type: str, content: bytes) -> str:
    """The server's transcript, which may be empty. Raises `Failed`."""
    key = settings.api_key
    try:
        async with httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=httpx.Timeout(None, connect=endpoint.CONNECT_TIMEOUT),
            verify=endpoint.tls(),
            trust_env=False,
        ) as http:
            response = await http.post(
                endpoint.address(settings.base_url, "/audio/transcriptions"),
                data={"model": settings.model},
                files={"file": _upload(name, media_type, content)},
            )
    except httpx.RequestError:
        raise Failed(Message("transcription.unreachable")) from None
    if not response.is_success:
        raise Failed(explain_status(Message("transcription.server"), response.status_code))
    try:
        return _Transcript.model_validate_json(response.content).text
    except ValidationError:
        raise Failed(Message("transcription.not_a_transcript")) from None


def _upload(name: str, media_type: str, content: bytes) -> tuple[str, bytes, str]:
    """The name, content and media type to send.

    Servers choose a decoder by the name's suffix. The rest of the name has the room's title, so it is left
    out.
    """
    if content[4:8] == b"ftyp":  # phones record AAC in MP4, and call it .mp3
        return "voice.m4a", content, "audio/mp4"
    return "voice" + PurePosixPath(name).suffix.lower(), content, media_type
