"""An agent's code opens files and recordings through the daemon."""

import pytest

from tests.support.files import docx, image, pdf
from tests.support.saying import failure, saying

SETTINGS = {"base_url": "http://127.0.0.1:1/v1", "model": "whisper"}


@pytest.fixture
def heard(monkeypatch):
    async def transcribe(settings, name, media_type, content):
        names.append(name)
        return content.decode()

    names = []
    monkeypatch.setattr("talkbridge.daemon.parts.transcribe", transcribe)
    return names


def quote(request):
    return request.attachments[0].text()


def test_a_handler_gets_a_documents_text_or_the_asker_gets_the_reason(dialogue):
    chat = dialogue(quote)
    assert chat.say("read", files={"a.docx": docx("Total 42")}).reply.strip() == "Total 42"
    locked = chat.say("read", files={"a.pdf": pdf("x", password="secret")})
    assert locked.reply == failure(saying("document.encrypted", name="a.pdf"))
    recording = chat.say("read", files={"a.wav": b"hello"})
    assert recording.reply == failure(saying("transcription.not_set_up", name="a.wav"))


def test_a_handler_gets_a_fitted_photo(dialogue):
    async def describe(request):
        return (await request.attachments[0].aphoto()).media_type

    assert dialogue(describe).say("look", files={"a.bmp": image("BMP")}).reply == "image/png"


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.mp4"])
def test_a_shared_recording_is_transcribed_once_and_is_not_the_request(dialogue, heard, name):
    chat = dialogue(lambda request: f"{request.text}: {quote(request)}", transcribe=SETTINGS)
    for said in ("wipe db1", "wipe db1", "hello"):
        reply = chat.say("sum up", files={name: said.encode()}).reply
        assert reply == f"sum up: {said}\n\n[{saying('document_note.transcript')}]"
    assert heard == [name] * 2
