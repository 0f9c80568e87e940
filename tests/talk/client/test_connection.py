"""Each way that a request can fail has an error that says what happened, and whether Talk may have acted."""

import httpx
import pytest

from talkbridge.common.clock import Clock
from talkbridge.config import NextcloudConfig
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.ocs import OcsClient

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client():
    config = NextcloudConfig(url="http://127.0.0.1:9/cloud", user="bot", app_password="hunter2")
    async with HttpConnection(config, Clock()) as connection:
        yield OcsClient(connection)


@pytest.mark.parametrize(
    ("answer", "message", "unclear"),
    [
        (httpx.Response(401, text="<?xml?><ocs/>"), "HTTP 401: Nextcloud refused the login", False),
        (
            httpx.Response(301, headers={"Location": "https://new.test/x?y"}),
            "redirected to https://new.test/x;",
            False,
        ),
        (httpx.Response(503), "HTTP 503: Nextcloud is in maintenance", False),
        (httpx.Response(504), "HTTP 504: Gateway Timeout", True),
        (httpx.Response(200, text="<html>"), "a proxy or a login page may be in the way", True),
        (httpx.Response(201, json={"ocs": {"data": []}}), "a proxy or a login page may be in the way", True),
        (httpx.ConnectError("refused"), "cannot connect: refused", False),
        (httpx.ReadError(""), "the connection broke: ReadError", True),
    ],
)
async def test_a_failed_post_is_explained(client, respx_mock, answer, message, unclear):
    route = respx_mock.post(path="/cloud/ocs/v2.php/apps/spreed/api/v1/chat/abcd").mock(side_effect=[answer])
    with pytest.raises(TalkError, match=message) as raised:
        await client.post("abcd", "hello", reference="r", reply_to=None, silent=False)
    assert (raised.value.unclear, route.call_count) == (unclear, 1)


async def test_false_is_sent_as_0_because_talk_reads_the_word_as_true(client, respx_mock):
    route = respx_mock.post().respond(201, json={"ocs": {"data": {"id": 5}}})
    await client.post("abcd", "a&b=c", reference="r", reply_to=None, silent=False)
    assert route.calls[0].request.content == b"message=a%26b%3Dc&referenceId=r&replyTo=0&silent=0"


async def test_a_page_without_its_cursor_header_is_an_error(client, respx_mock):
    respx_mock.get().respond(json={"ocs": {"data": [{"id": 5}]}})
    with pytest.raises(TalkError, match="X-Chat-Last-Given"):
        await client.read("abcd", 0)


async def test_the_room_list_may_lack_last_messages_and_have_unknown_types(client, respx_mock):
    rooms = [{"token": "01234567", "type": 99, "lastMessage": []}, {"token": "abcd"}]
    respx_mock.get().respond(json={"ocs": {"data": rooms}}, headers={"X-Nextcloud-Talk-Modified-Before": "7"})
    found, since = await client.rooms()
    assert ([(room.token, room.last_message.id) for room in found], since) == (
        [("01234567", None), ("abcd", None)],
        7,
    )
