"""The people in a test. They use only HTTP, so they act alike on the simulator and on a real server."""

import contextlib
import functools
import json
import secrets
import ssl
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

import httpx

USERS = "/ocs/v2.php/cloud/users"
NOTIFICATIONS = "/ocs/v2.php/apps/notifications/api/v2/notifications"
SHARES = "/ocs/v2.php/apps/files_sharing/api/v1/shares"
TALK = "/ocs/v2.php/apps/spreed/api"
PAGE = 200  # the most rows that Talk returns at once
LONGEST_POLL = 30


@dataclass(frozen=True)
class Message:
    """One row of a room. `text` is as Talk returns it, placeholders included."""

    id: int
    actor_type: str = "users"
    actor_id: str = ""
    text: str = ""
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    type: str = "comment"
    system: str = ""
    reference: str = ""
    parent_id: int | None = None
    silent: bool = False
    timestamp: int = 0
    edited_by: str | None = None
    actor_name: str = ""
    thread_id: int | None = None  # only in a real thread, not in any chain of replies
    reactions: dict[str, int] = field(default_factory=dict, hash=False)  # how many of each emoji

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> Self:
        return cls(
            id=row["id"],
            actor_type=row["actorType"],
            actor_id=row["actorId"],
            text=row["message"],
            parameters=row["messageParameters"] or {},
            type=row["messageType"],
            system=row["systemMessage"],
            reference=row["referenceId"],
            parent_id=row.get("parent", {}).get("id"),
            silent=row.get("silent", False),
            timestamp=row["timestamp"],
            edited_by=row.get("lastEditActorId"),
            actor_name=row["actorDisplayName"],
            thread_id=row["threadId"] if row.get("isThread") else None,
            reactions=row["reactions"],
        )

    def __str__(self) -> str:
        notes = [self.system, f"reply to {self.parent_id}" if self.parent_id else "", self.reference[:24]]
        noted = "".join(f" [{note}]" for note in notes if note)
        return f"{self.id} {self.actor_id}{noted}: {self.text[:300]!r}"


class HttpError(AssertionError):
    """The server answered a person's request with an error."""

    def __init__(self, response: httpx.Response) -> None:
        request = response.request
        super().__init__(f"{request.method} {request.url.path}: {response.status_code} {response.text[:300]}")
        self.status = response.status_code


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()  # shared: it costs more than all the rest of a client


class _Session:
    """One cookie jar, never shared: to Nextcloud a valid cookie beats the Authorization header."""

    def __init__(self, url: str, auth: tuple[str, str] | None = None) -> None:
        self._http = httpx.Client(
            base_url=url,
            auth=auth,
            headers={"OCS-APIRequest": "true", "Accept": "application/json"},
            timeout=LONGEST_POLL + 30,
            verify=_tls(),
            trust_env=False,
        )

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        had_cookies = bool(self._http.cookies)
        response = self._http.request(method, path, **options)
        if response.status_code == 401 and had_cookies:
            self._http.cookies.clear()
            response = self._http.request(method, path, **options)
        if not response.is_success and response.status_code != 304:
            raise HttpError(response)
        return response

    def ocs(self, method: str, path: str, /, **fields: Any) -> Any:
        place = "params" if method in ("GET", "DELETE") else "data"
        return self.send(method, path, **{place: fields}).json()["ocs"]["data"]

    def close(self) -> None:
        self._http.close()


class Nextcloud:
    """A server and its administrator. Leaving the `with` block closes every account's connections."""

    def __init__(self, url: str, admin: str, password: str) -> None:
        self.url = url.rstrip("/")
        self._admin = (admin, password)
        self._sessions = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sessions.close()

    def create_user(self, name: str, display_name: str = "") -> "Account":
        """Create the user with exactly this id, and sign in with a new app password."""
        password = secrets.token_urlsafe(24) + "aA1!"  # passes any password policy
        self._administer("POST", USERS, userid=name, password=password, displayName=display_name)
        with contextlib.closing(_Session(self.url, (name, password))) as user:
            app_password = user.ocs("GET", "/ocs/v2.php/core/getapppassword")["apppassword"]
        account = self.sign_in(name, app_password)
        account.password = password
        return account

    def sign_in(self, user: str, app_password: str, login: str | None = None) -> "Account":
        """Act as a user who already exists. Nothing is sent until the account's first call."""
        return Account(self, user, login or user, app_password)

    def set_enabled(self, account: "Account", enabled: bool) -> None:
        self._administer("PUT", f"{USERS}/{quote(account.id)}/{'enable' if enabled else 'disable'}")

    def delete_user(self, account: "Account") -> None:
        self._administer("DELETE", f"{USERS}/{quote(account.id)}")

    def create_group(self, name: str, *members: "Account") -> str:
        self._administer("POST", "/ocs/v2.php/cloud/groups", groupid=name)
        for member in members:
            self.add_to_group(name, member)
        return name

    def add_to_group(self, group: str, account: "Account") -> None:
        self._administer("POST", f"{USERS}/{quote(account.id)}/groups", groupid=group)

    def remove_from_group(self, group: str, account: "Account") -> None:
        self._administer("DELETE", f"{USERS}/{quote(account.id)}/groups", groupid=group)

    def set_email(self, account: "Account", email: str) -> None:
        self._administer("PUT", f"{USERS}/{quote(account.id)}", key="email", value=email)

    def set_language(self, account: "Account", language: str) -> None:
        self._administer("PUT", f"{USERS}/{quote(account.id)}", key="language", value=language)

    def set_quota(self, account: "Account", size: int | None) -> None:
        """Limit the account's files to `size` bytes in all. None lifts the limit."""
        value = "none" if size is None else size
        self._administer("PUT", f"{USERS}/{quote(account.id)}", key="quota", value=value)

    def _administer(self, method: str, path: str, /, **fields: Any) -> None:
        with contextlib.closing(_Session(self.url, self._admin)) as admin:
            admin.ocs(method, path, **fields)

    def _open(self, auth: tuple[str, str] | None = None) -> _Session:
        return self._sessions.enter_context(contextlib.closing(_Session(self.url, auth)))


class Guest:
    """Someone without an account, in a public room, under any name they like."""

    def __init__(self, session: _Session, display_name: str) -> None:
        self._session = session
        self.display_name = display_name

    def post(self, token: str, text: str, reply_to: int | None = None) -> Message:
        fields = {"message": text, "replyTo": reply_to or 0, "actorDisplayName": self.display_name}
        return Message.from_json(self._session.ocs("POST", f"{TALK}/v1/chat/{token}", **fields))


class Account:
    """A signed-in person. A call that the server refuses raises `HttpError`. Times are in seconds."""

    def __init__(self, server: Nextcloud, user: str, login: str, app_password: str) -> None:
        self.id = user
        self.login = login
        self.app_password = app_password
        self.password = ""  # the account's own, if the test created it
        self._server = server
        self._session = server._open((login, app_password))

    def __repr__(self) -> str:
        return f"Account({self.id!r})"

    def talk(self, method: str, path: str, /, **fields: Any) -> Any:
        """Any other call to Talk's API, such as `talk("GET", "/v4/room")`. Returns the envelope's data."""
        return self._session.ocs(method, TALK + path, **fields)

    # Rooms

    def create_room(self, name: str, *members: "Account") -> str:
        """Create a group room, moderated by this account, and return its token."""
        token: str = self.talk("POST", "/v4/room", roomType=2, roomName=name)["token"]
        for member in members:
            self.add(token, member)
        return token

    def direct_chat(self, other: "Account") -> str:
        """Find or open the direct chat, and return its token. `other` may not see it before a message."""
        token: str = self.talk("POST", "/v4/room", roomType=1, invite=other.id)["token"]
        return token

    def make_public(self, token: str, public: bool = True) -> None:
        """Let anyone who has the link join."""
        self.talk("POST" if public else "DELETE", f"/v4/room/{token}/public")

    def make_listable(self, token: str, listable: bool = True) -> None:
        """Let any user find the room and join."""
        self.talk("PUT", f"/v4/room/{token}/listable", scope=int(listable))

    def join(self, token: str) -> None:
        self.talk("POST", f"/v4/room/{token}/participants/active")

    def leave(self, token: str) -> None:
        self.talk("DELETE", f"/v4/room/{token}/participants/self")

    def add(self, token: str, account: "Account") -> None:
        self.talk("POST", f"/v4/room/{token}/participants", newParticipant=account.id, source="users")

    def remove(self, token: str, account: "Account") -> None:
        self.talk("DELETE", f"/v4/room/{token}/attendees", attendeeId=self._attendee(token, account))

    def promote(self, token: str, account: "Account") -> None:
        self.talk("POST", f"/v4/room/{token}/moderators", attendeeId=self._attendee(token, account))

    def set_may_post(self, token: str, account: "Account", allowed: bool) -> None:
        change = {"attendeeId": self._attendee(token, account), "method": "add" if allowed else "remove"}
        self.talk("PUT", f"/v4/room/{token}/attendees/permissions", permissions=128, **change)

    def set_read_only(self, token: str, read_only: bool) -> None:
        self.talk("PUT", f"/v4/room/{token}/read-only", state=int(read_only))

    def set_lobby(self, token: str, lobby: bool) -> None:
        self.talk("PUT", f"/v4/room/{token}/webinar/lobby", state=int(lobby))

    def was_mentioned(self, token: str) -> bool:
        """Whether this account was pinged since it last posted here. To Talk, a reply to it is a ping too."""
        return bool(self.talk("GET", f"/v4/room/{token}")["unreadMention"])

    def guest(self, token: str, display_name: str) -> Guest:
        """Make the room public, which takes a moderator, and let a guest in."""
        self.make_public(token)
        session = self._server._open()
        session.ocs("POST", f"{TALK}/v4/room/{token}/participants/active")
        return Guest(session, display_name)

    def _attendee(self, token: str, account: "Account") -> int:
        members = self.talk("GET", f"/v4/room/{token}/participants")
        attendees: dict[str, int] = {m["actorId"]: m["attendeeId"] for m in members}
        return attendees[account.id]

    # Writing

    def post(
        self,
        token: str,
        text: str,
        reply_to: int | None = None,
        reference: str = "",
        silent: bool = False,
        thread: int | None = None,
    ) -> Message:
        fields = {"message": text, "replyTo": reply_to or 0, "referenceId": reference, "silent": int(silent)}
        return Message.from_json(self.talk("POST", f"/v1/chat/{token}", threadId=thread or 0, **fields))

    def start_thread(self, token: str, title: str, text: str) -> Message:
        """Post the root of a thread, whose id is the thread's. On Talk 19 this only posts."""
        return Message.from_json(self.talk("POST", f"/v1/chat/{token}", message=text, threadTitle=title))

    def edit(self, token: str, id: int, text: str) -> None:
        self.talk("PUT", f"/v1/chat/{token}/{id}", message=text)

    def delete(self, token: str, id: int) -> None:
        self.talk("DELETE", f"/v1/chat/{token}/{id}")

    def react(self, token: str, id: int, emoji: str) -> None:
        self.talk("POST", f"/v1/reaction/{token}/{id}", reaction=emoji)

    def unreact(self, token: str, id: int, emoji: str) -> None:
        self.talk("DELETE", f"/v1/reaction/{token}/{id}", reaction=emoji)

    def share_file(
        self,
        token: str,
        name: str,
        content: bytes,
        caption: str = "",
        voice: bool = False,
        reply_to: int | None = None,
    ) -> Message:
        """Upload a file and share it in the room. A voice message must be named `*.wav` or `*.mp3`."""
        path = self._new_path(name)
        self._session.send("PUT", self._dav(path), content=content)
        kind = "voice-message" if voice else "comment"
        return self._share(token, path, caption=caption, messageType=kind, replyTo=reply_to)

    def share_folder(self, token: str, name: str, caption: str = "") -> Message:
        path = self._new_path(name)
        self._session.send("MKCOL", self._dav(path))
        return self._share(token, path, caption=caption)

    def share_folder_with(self, account: "Account", name: str) -> None:
        """It appears at the top of the other's files."""
        path = self._new_path(name)
        self._session.send("MKCOL", self._dav(path))
        self._session.ocs("POST", SHARES, shareType=0, shareWith=account.id, path=f"/{path}")

    def _new_path(self, name: str) -> str:
        folder = secrets.token_hex(6)  # its own folder, so that one name can be shared twice
        self._session.send("MKCOL", self._dav(folder))
        return f"{folder}/{name}"

    def _dav(self, path: str) -> str:
        return quote(f"/remote.php/dav/files/{self.id}/{path}")

    def _share(self, token: str, path: str, **details: object) -> Message:
        reference = secrets.token_hex(32)
        self._session.ocs(
            "POST",
            SHARES,
            shareType=10,
            shareWith=token,
            path=f"/{path}",
            referenceId=reference,
            talkMetaData=json.dumps(details),
        )
        return next(message for message in self.history(token, PAGE) if message.reference == reference)

    # Reading: none of it moves the read marker

    def reactions(self, token: str, id: int) -> dict[str, set[str]]:
        """The ids of those who have reacted to the message, by emoji."""
        found = self.talk("GET", f"/v1/reaction/{token}/{id}") or {}
        return {emoji: {person["actorId"] for person in people} for emoji, people in found.items()}

    def download(self, message: Message) -> bytes:
        """The file of a message that this account has read: its path differs from reader to reader."""
        return self._session.send("GET", self._dav(message.parameters["file"]["path"])).content

    def notifications(self) -> list[str]:
        """What the newest 25 are about, newest first: "token", "token/message" or "token/message/thread"."""
        return [entry["object_id"] for entry in self._session.ocs("GET", NOTIFICATIONS)]

    def history(self, token: str, limit: int | None = None) -> list[Message]:
        """The newest `limit` rows, or all of them, oldest first."""
        newest_first: list[Message] = []
        cursor, wanted = 0, limit
        while wanted is None or wanted > 0:
            size = min(wanted or PAGE, PAGE)
            page = self._read(token, cursor, lookIntoFuture=0, limit=size)
            if page is None:
                break
            messages, cursor = page
            newest_first += messages
            wanted = None if wanted is None else wanted - size
        return newest_first[::-1]

    def follow(self, token: str, after: int = 0, timeout: float = 30) -> Iterator[Message]:
        """Yield each row after the one with id `after`, long-polling until `timeout` has passed."""
        deadline = time.monotonic() + timeout
        while page := self._poll(token, after, 0):
            messages, after = page
            yield from messages
            if time.monotonic() > deadline + LONGEST_POLL:
                return  # a room that never falls quiet
        while (remaining := deadline - time.monotonic()) > 0:
            if page := self._poll(token, after, remaining):
                messages, after = page
                yield from messages

    def wait_for(
        self, token: str, predicate: Callable[[Message], object], after: int = 0, timeout: float = 30
    ) -> Message:
        """The first row after id `after` that satisfies `predicate`; AssertionError if none comes in time."""
        for message in self.follow(token, after, timeout):
            if predicate(message):
                return message
        raise AssertionError(f"no such message after {after} within {timeout:g} s\n{self.transcript(token)}")

    def transcript(self, token: str, limit: int = 30) -> str:
        return "\n".join([f"Room {token}:", *(f"  {message}" for message in self.history(token, limit))])

    def _poll(self, token: str, after: int, wait: float) -> tuple[list[Message], int] | None:
        if not 0 < wait < 1:
            return self._read(
                token, after, lookIntoFuture=1, limit=PAGE, timeout=min(int(wait), LONGEST_POLL)
            )
        # Talk waits for whole seconds only, so a shorter wait means hanging up.
        with contextlib.suppress(httpx.TimeoutException):
            return self._read(token, after, hang_up_after=wait, lookIntoFuture=1, limit=PAGE, timeout=1)
        return None

    def _read(
        self, token: str, cursor: int, hang_up_after: float = LONGEST_POLL + 30, **query: int
    ) -> tuple[list[Message], int] | None:
        """One page and the next cursor, or None when there are no more rows."""
        query |= {"lastKnownMessageId": cursor, "setReadMarker": 0, "markNotificationsAsRead": 0}
        response = self._session.send("GET", f"{TALK}/v1/chat/{token}", params=query, timeout=hang_up_after)
        if response.status_code == 304:
            return None
        messages = [Message.from_json(row) for row in response.json()["ocs"]["data"]]
        return messages, int(response.headers["X-Chat-Last-Given"])
