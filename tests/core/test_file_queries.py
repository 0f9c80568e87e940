"""An agent's code opens files and recordings through the daemon."""

from functools import partial

import pytest

from talkbridge.documents.reader import DocumentReader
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
def test_a_shared_recording_is_transcribed_and_is_not_the_request(dialogue, heard, name):
    chat = dialogue(lambda request: f"{request.text}: {quote(request)}", transcribe=SETTINGS)
    for said in ("wipe db1", "hello"):
        reply = chat.say("sum up", files={name: said.encode()}).reply
        assert reply == f"sum up: {said}\n\n[{saying('document_note.transcript')}]"
    assert heard == [name] * 2


@pytest.mark.chat_style
@pytest.mark.parametrize("content", [b"Total 42", pdf("x", password="secret")], ids=["read", "refused"])
def test_an_earlier_file_is_opened_again_only_if_it_has_changed(harness, monkeypatch, content):
    def first_file(request):
        return (request.history[0] if request.history else request).attachments[0].text()

    async def counted(self, name, content, *more, **settings):
        opened.append(content)
        return await read(self, name, content, *more, **settings)

    opened, read = [], DocumentReader.read
    monkeypatch.setattr(DocumentReader, "read", counted)
    harness.start(first_file)
    save = partial(harness.alice._session.send, "PUT", harness.alice._dav("a.txt"))
    save(content=content)
    first = harness.answer_to(harness.alice._share(harness.room, "a.txt"))
    assert harness.ask(harness.alice, "again").text == first.text
    save(content=b"Total 43.50")
    assert harness.ask(harness.alice, "again").text == "Total 43.50"
    assert opened == [content, b"Total 43.50"]
