"""How a connection begins and ends: the sign-in link, its grant, and the words `connect` and `disconnect`."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

import anyio
import structlog

from talkbridge.access import Access
from talkbridge.access.public_url import public_sign_in_link
from talkbridge.common.clock import MINUTE
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import retry
from talkbridge.config.values import folded, is_same_user
from talkbridge.language import Message
from talkbridge.personal.revoking import revoke_ended
from talkbridge.sdk.nextcloud import Scope
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.audience import Audience
from talkbridge.store.connections import SignIn
from talkbridge.store.operations import ReplyContent, Send
from talkbridge.store.tasks import NewTask, Task
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.direct_chats import DirectChats
from talkbridge.talk.reading.commands import FeatureCommand
from talkbridge.talk.setup.login import FLOW_LASTS, poll_flow, start_flow

log = structlog.get_logger()

LOOK_EVERY = 3  # seconds between polls of a link, and between looks for what a command has changed
REVOKE_EVERY = MINUTE  # while Nextcloud does not answer

_ASKED = "connect asked"  # the stored fact that lists each `connect` which has yet to be answered
_REUSED_UNTIL = 5 * MINUTE  # before a link expires
_WITHIN = 20  # seconds for Nextcloud to give a link, or to say whose a grant is


class Connecting:
    """Sends sign-in links, takes their grants, and has ended connections revoked. Keep `run` going.

    `why_unavailable` says why nobody can connect just now, if that is so.
    """

    def __init__(
        self,
        store: Store,
        access: Access,
        connection: HttpConnection,
        direct_chats: DirectChats,
        why_unavailable: Callable[[], Message | None],
    ) -> None:
        self._store = store
        self._file = store.connections
        self._access = access
        self._connection = connection
        self._clock = connection.clock
        self._direct_chats = direct_chats
        self._why_unavailable = why_unavailable
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._changed = Notifier()
        access.accounts.on_deletion.append(self._note_deleted)

    @property
    def commands(self) -> list[FeatureCommand]:
        return [
            FeatureCommand(
                words="connect",
                is_on=lambda agent: bool(agent.as_asker),
                run=self._note_connect,
                help=Message("connect.help"),
            ),
            FeatureCommand(
                words="disconnect", is_on=lambda agent: bool(agent.as_asker), run=self._disconnect
            ),
        ]

    async def offer(self, task: Task) -> Message:
        """See that the asker has a link, and return what to tell them. Raises `Failed`."""
        assert task.user
        await self._send_link(task.user)
        return Message("connection_fault.link_sent")

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._answer_connects)
            group.start_soon(self._revoke)
            while True:
                for sign_in in self._file.sign_ins():
                    async with self._locks[folded(sign_in.user)]:
                        await self._poll(sign_in)
                for stored in self._file.all():
                    if self._access.accounts.is_barred(stored.user):
                        self._end(stored.user, "its account was disabled")
                if self._file.unrevoked():
                    self._changed.notify()
                await self._clock.sleep(LOOK_EVERY)

    def _note_connect(self, request: NewTask) -> None:
        """Store the request with its page, since the link has to be fetched first."""
        asked = [request.user, request.room, request.message_id]
        self._store.set_fact(_ASKED, [*(self._store.fact(_ASKED) or ()), asked])
        self._changed.notify()

    def _disconnect(self, request: NewTask) -> Message:
        assert request.user
        had_one = self._end(request.user, "they said `disconnect`")
        return Message("connect.ended") if had_one else Message("connect.not_connected")

    def _note_deleted(self, user: str, _at: float) -> None:
        self._end(user, "its account was deleted")

    def _end(self, user: str, why: str) -> bool:
        self._changed.notify()
        return self._file.end(user, why)

    async def _answer_connects(self) -> None:
        while True:
            await self._changed.until(lambda: self._store.fact(_ASKED))
            user, room, message_id = self._store.fact(_ASKED)[0]
            try:
                chat = await self._send_link(user, asked_in=room, message_id=message_id)
                answer = None if chat == room else Message("connect.link_sent")
            except Failed as failed:
                answer = Message("task_answer.failed", reason=failed.text)
            with self._store.transaction():
                self._store.set_fact(_ASKED, self._store.fact(_ASKED)[1:])
                if answer:
                    self._store.posts.reply(room, answer, to=message_id)

    async def _send_link(
        self, user: str, *, asked_in: str | None = None, message_id: int | None = None
    ) -> str:
        """Post a link in the user's direct chat, and return that chat. Raises `Failed`.

        Unless they asked for it, a link that they already have is not posted again.
        """
        if reason := self._why_unavailable():
            raise Failed(reason)
        async with self._locks[folded(user)]:
            if sign_in := self._usable_sign_in(user):
                if not asked_in:
                    await self._poll(sign_in)  # they may have used it a moment ago
                    return sign_in.room
            else:
                sign_in = await self._start(user)
            link = Message(
                "connect.link",
                link=sign_in.link,
                minutes=round((sign_in.expires_at - self._clock.now()) / MINUTE),
                uses=[Message(f"connection_use.{scope}") for scope in self._scopes()],
            )
            self._tell(sign_in, link, reply_to=message_id if asked_in == sign_in.room else None)
        return sign_in.room

    def _usable_sign_in(self, user: str) -> SignIn | None:
        soon = self._clock.now() + _REUSED_UNTIL
        theirs = (each for each in self._file.sign_ins() if is_same_user(each.user, user))
        return next((each for each in theirs if each.expires_at > soon and not each.is_cancelled), None)

    def _scopes(self) -> list[Scope]:
        """What the agents may use. One connection serves them all."""
        agents = self._access.config.agents.values()
        return [scope for scope in get_args(Scope) if any(scope in agent.as_asker for agent in agents)]

    async def _start(self, user: str) -> SignIn:
        with self._clock.move_on_after(_WITHIN), suppress(TalkError):
            if not (chat := await self._direct_chats.of(user)):
                raise Failed(Message("connection_fault.no_direct_chat"))
            name = f"talkbridge ({self._connection.config.user})"
            flow = await start_flow(self._connection.as_bearer(None), name=name)
            link = public_sign_in_link(flow.login, self._access.config, self._store)
            sign_in = SignIn(user, chat, link, flow.poll.token, self._clock.now() + FLOW_LASTS)
            self._file.add_sign_in(sign_in)
            return sign_in
        raise Failed(Message("connection_fault.no_link"))

    async def _poll(self, sign_in: SignIn) -> None:
        """Take the link's grant, if it has one. Nextcloud hands that over only once."""
        try:
            grant = await poll_flow(self._connection.as_bearer(None), sign_in.poll_token)
        except TalkError:
            grant = None
        if grant:
            token = grant.app_password.get_secret_value()
            self._take(sign_in, token, await self._owner_of(token))
        elif sign_in.expires_at <= self._clock.now():
            self._file.remove_sign_in(sign_in)

    async def _owner_of(self, token: str) -> str | None:
        """The id of the account that granted the token, which its login name need not be. None if unknown."""
        with self._clock.move_on_after(_WITHIN):
            return await retry(
                OcsClient(self._connection.as_bearer(token)).user_id, self._clock, on=TalkError
            )
        return None

    def _take(self, sign_in: SignIn, token: str, owner: str | None) -> None:
        """Keep a grant of the link's own user, and have any other revoked."""
        user = sign_in.user
        with self._store.transaction():
            if sign_in not in self._file.sign_ins() or sign_in.is_cancelled or self._why_unavailable():
                self._file.reject(user, token, "the link was no longer valid")
                told = Message("connect.link_void")
            elif not owner:
                self._file.reject(user, token, "Nextcloud did not say whose the grant was")
                told = Message("connect.link_void")
            elif not is_same_user(owner, user):
                self._file.reject(user, token, f"the link was used by {owner}")
                told = Message("connect.other_account")
            else:
                self._file.connect(owner, token)
                told = Message("connect.connected")
            self._file.remove_sign_in(sign_in)
            self._tell(sign_in, told)
        log.info("sign-in ended", user=user, outcome=told.reason)
        self._changed.notify()

    def _tell(self, sign_in: SignIn, text: Message, *, reply_to: int | None = None) -> None:
        send = Send(ReplyContent(text), reply_to)
        self._store.posts.add(sign_in.room, send, audience=Audience.only(sign_in.user))

    async def _revoke(self) -> None:
        while True:
            await self._changed.until(self._file.unrevoked)
            if error := await revoke_ended(self._file, self._connection):
                log.warning("cannot revoke an app password yet", error=str(error))
                await self._clock.sleep(REVOKE_EVERY)
