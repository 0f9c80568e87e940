"""Voice messages, for an agent with `transcribe`."""

import pytest

from talkbridge import Failed
from tests.support.saying import failure, saying

SETTINGS = {"base_url": "http://127.0.0.1:1/v1", "model": "whisper"}


@pytest.fixture(autouse=True)
def _hear(monkeypatch):
    async def transcribe(settings, name, media_type, content):
        if not content:
            raise Failed("I could not hear any words in that.")
        return content.decode()

    monkeypatch.setattr("talkbridge.daemon.parts.transcribe", transcribe)


def test_the_text_and_the_history_hold_the_transcript(dialogue):
    chat = dialogue(
        lambda request: f"{request.text} {[turn.text for turn in request.history[:1]]}", transcribe=SETTINGS
    )
    assert chat.say("a.mp3", files={"a.mp3": b"hello"}, voice=True).reply == "hello []"
    assert chat.say("and?").reply == "and? ['hello']"


def test_a_transcript_is_never_a_decision(dialogue, ops):
    chat = dialogue(ops.agent, transcribe=SETTINGS)
    chat.say("restart web-1")
    chat.say("a.mp3", files={"a.mp3": b"go 1"}, voice=True).expect(saying("task.voice_decision"))
    assert (ops.ran, ops.asked, chat.open) == ([], ["restart web-1"], [1])


def test_a_failed_transcription_is_a_plain_reply(dialogue, ops):
    chat = dialogue(ops.agent, transcribe=SETTINGS)
    assert chat.say("a.mp3", files={"a.mp3": b""}, voice=True).reply == failure(
        "I could not hear any words in that."
    )
    assert ops.asked == []
