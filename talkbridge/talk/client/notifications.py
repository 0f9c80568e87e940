"""The bot account's own notifications. Listing them costs the same however many rooms it is in."""

from dataclasses import dataclass
from http import HTTPStatus

from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import EVERY_MESSAGE, ApiModel
from talkbridge.talk.client.ocs import ROOM_LIST, OcsClient, Transport, parse, rows_of

NOTIFICATIONS = "/ocs/v2.php/apps/notifications/api/v2/notifications"

_PAGE = 25  # the list shows only the newest


class TalkNotification(ApiModel, alias_generator=None):
    """One of the bot account's Nextcloud notifications."""

    notification_id: int
    app: str = ""
    object_type: str = ""
    object_id: str = ""

    @property
    def room(self) -> str | None:
        """The room's token, if the notification is about a message, a reaction or an invitation."""
        token = self.object_id.partition("/")[0]
        is_about_a_room = self.app == "spreed" and self.object_type in ("chat", "room")
        return token if is_about_a_room and token.isalnum() else None

    @property
    def is_about_a_message(self) -> bool:
        return self.object_type == "chat"


@dataclass(frozen=True, slots=True)
class NotificationPage:
    """The newest notifications, newest first, and the ETag of that list."""

    entries: list[TalkNotification]
    etag: str = ""

    @property
    def is_full(self) -> bool:
        """Whether there may be older notifications that the list leaves out."""
        return len(self.entries) >= _PAGE


class NotificationClient:
    """Lists and dismisses the bot's notifications, and turns them on for a room."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._client = OcsClient(transport)

    async def newest(self, known: NotificationPage) -> NotificationPage:
        """The current list, which is `known` itself if nothing has changed."""
        headers = {"If-None-Match": known.etag} if known.etag else None
        answer = await self._transport.request(
            "GET", NOTIFICATIONS, query={"format": "json"}, headers=headers
        )
        if answer.status == HTTPStatus.NOT_MODIFIED:
            return known
        if answer.status == HTTPStatus.NO_CONTENT:
            raise TalkError("no app sends notifications", status=HTTPStatus.NOT_FOUND)
        entries = [parse(TalkNotification, row) for row in rows_of(answer)]
        return NotificationPage(entries, answer.headers.get("ETag", ""))

    async def dismiss(self, notification: TalkNotification) -> None:
        await self._transport.request("DELETE", f"{NOTIFICATIONS}/{notification.notification_id}")

    async def dismiss_all(self) -> None:
        await self._transport.request("DELETE", NOTIFICATIONS)

    async def subscribe(self, token: str) -> None:
        """Be notified of every message in the room. The setting is the bot account's alone."""
        await self._client.call("POST", f"{ROOM_LIST}/{token}/notify", {"level": EVERY_MESSAGE})
