"""A voice message's text, from a mocked transcription server."""

import httpx
import pytest

from talkbridge import Failed
from talkbridge.config.sections import TranscribeConfig
from talkbridge.daemon.transcription import transcribe
from tests.support.saying import regex, saying

pytestmark = pytest.mark.anyio

MP4 = b"\0\0\0\x18ftypmp42"


@pytest.fixture
def server(respx_mock):
    return respx_mock.post("http://127.0.0.1:9/v1/audio/transcriptions").respond(json={"text": " Hello. "})


async def hear(content=b"RIFF", name="Talk recording (Payroll).WAV", path="/v1", **settings):
    config = TranscribeConfig(base_url=f"http://127.0.0.1:9{path}", model="tiny", **settings)
    return await transcribe(config, name, "audio/wav", content)


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/audio/transcriptions"])
async def test_the_clip_goes_with_the_model_and_the_key_but_not_its_name(server, path):
    assert await hear(path=path, api_key="k3y") == "Hello."
    sent = server.calls.last.request
    assert sent.headers["Authorization"] == "Bearer k3y"
    assert b'name="model"\r\n\r\ntiny' in sent.content
    assert b'filename="voice.wav"\r\nContent-Type: audio/wav\r\n\r\nRIFF' in sent.content


async def test_a_phones_mp4_is_sent_as_what_it_is(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    await hear(MP4, "recording.mp3")
    assert b'filename="voice.m4a"\r\nContent-Type: audio/mp4' in server.calls.last.request.content
    assert "Authorization" not in server.calls.last.request.headers


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (httpx.Response(200, json={"text": " ... "}), saying("transcription.no_words")),
        (httpx.Response(200, json={"text": " [BLANK_AUDIO]\n"}), saying("transcription.no_words")),
        (httpx.Response(200, json={"error": "hunter2"}), saying("transcription.not_a_transcript")),
        (
            httpx.Response(401, text="hunter2"),
            saying("server_status.http_401", server=saying("transcription.server")),
        ),
        (
            httpx.Response(500, text="hunter2"),
            saying("server_status.other", server=saying("transcription.server"), status=500),
        ),
        (httpx.ConnectError("hunter2"), saying("transcription.unreachable")),
    ],
)
async def test_a_failure_has_a_plain_reason(server, answer, reason):
    server.side_effect = [answer]
    with pytest.raises(Failed, match=regex(reason)) as failure:
        await hear()
    assert "hunter2" not in str(failure.value)
