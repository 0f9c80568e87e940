"""The webhook bots that an administrator has installed. Only a room's moderators may list and enable them."""

from talkbridge.talk.client.models import ApiModel
from talkbridge.talk.client.ocs import API, OcsClient, Transport, parse, rows_of


class InstalledBot(ApiModel):
    """A webhook bot, as a room's list of bots shows it."""

    id: int
    name: str = ""


class BotClient:
    """Lists and enables the webhook bots in a room."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def installed(self, token: str) -> list[InstalledBot]:
        answer = await self._transport.request("GET", f"{API}/v1/bot/{token}", query={"format": "json"})
        return [parse(InstalledBot, row) for row in rows_of(answer)]

    async def enable(self, token: str, bot_id: int) -> None:
        await OcsClient(self._transport).call("POST", f"{API}/v1/bot/{token}/{bot_id}")
