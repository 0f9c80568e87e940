"""Snag's capture and command webhooks. Each acts as its configured user, whatever the body says."""

import base64
import hmac
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import structlog
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.access.accounts import LOOKUP_TIMEOUT
from talkbridge.api import speech
from talkbridge.api.digest import Digest
from talkbridge.api.ids import Ids
from talkbridge.api.quota import Quota
from talkbridge.api.signatures import CLOCK_TOLERANCE
from talkbridge.api.waits import Waits
from talkbridge.api.wire import (
    BARRED,
    BASE,
    CaptureBody,
    CommandBody,
    Json,
    Rejected,
    is_secret,
    parse,
    present,
    without_bom,
)
from talkbridge.common.clock import DAY, Clock
from talkbridge.config.sections import WebhookConfig
from talkbridge.config.values import is_same_user, signing_key
from talkbridge.core import Work
from talkbridge.language import Message, english
from talkbridge.store import Store
from talkbridge.store.audience import Occupants, may_read
from talkbridge.store.origin import Origin, Person
from talkbridge.store.tasks import NewTask, Task

log = structlog.get_logger()

REPLY_WITHIN = 14  # a command in async mode waits 15 s
STATUS_KEPT = DAY  # after the work has ended


def signature_problem(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> str | None:
    """Why a command is not one that Snag signed just now, by Standard Webhooks."""
    message_id, sent_at, given = (headers.get(f"webhook-{name}") for name in ("id", "timestamp", "signature"))
    if not (message_id and sent_at and given):
        return "it is unsigned: save the signing secret on the command in Snag"
    signed = f"{message_id}.{sent_at}.".encode("latin-1") + body
    expected = b"v1," + base64.b64encode(hmac.digest(signing_key(secret), signed, "sha256"))
    if not any(hmac.compare_digest(each, expected) for each in given.encode("latin-1").split()):
        return "no signature matches: check the secret"
    if not re.fullmatch(r"[0-9]{1,12}", sent_at) or abs(int(sent_at) - now) > CLOCK_TOLERANCE:
        return "its timestamp is not within 5 minutes of the server's clock"
    return None


def _refusal(name: str, problem: str) -> Rejected:
    log.warning("webhook refused", webhook=name, reason=problem)
    return Rejected(401, Message("api_refusal.bad_webhook_call"), detail=problem)


class WebhookRoutes:
    """Takes Snag's webhook calls, and serves the status of a command that took too long to wait for."""

    def __init__(
        self, store: Store, access: Access, clock: Clock, ids: Ids, waits: Waits, quota: Quota
    ) -> None:
        self._store = store
        self._access = access
        self._clock = clock
        self._quota = quota
        self._ids = ids
        self._waits = waits
        self.routes = [
            Route("/webhooks/{name}", self._receive, methods=["POST"]),
            Route("/webhooks/{name}/status/{id}", self._status),
        ]

    async def _receive(self, request: Request) -> Response:
        at, name, body = self._clock.now(), request.path_params["name"], await request.body()
        webhook = self._access.config.webhooks.get(name)
        if not webhook or not webhook.secret or webhook.kind not in ("command", "capture"):
            raise Rejected(404, Message("api_refusal.no_webhook"))
        secret = webhook.secret.get_secret_value()
        if webhook.kind == "command":
            problem = signature_problem(secret, request.headers, body, at)
        else:
            given = request.headers.get("X-Snag-Secret", "")
            problem = None if is_secret(given, secret) else "X-Snag-Secret is missing or wrong"
        if problem:
            raise _refusal(name, problem)
        user = await self._user_of(name, webhook)
        if self._access.config.webhooks.get(name) != webhook:  # a reload came meanwhile
            raise Rejected(503, Message("api_refusal.try_again"), headers={"Retry-After": "1"})
        if webhook.kind == "capture":
            return self._capture(name, user, body)
        return await self._command(request, name, user, body)

    async def _user_of(self, name: str, webhook: WebhookConfig) -> str:
        """Whom the webhook acts as. Raises `Rejected` if it has lost that right."""
        assert webhook.user  # the config requires both of a command and a capture
        assert webhook.secret
        user = await self._access.identify(webhook.user)
        if self._store.accounts.is_revoked_secret(name, webhook.secret.get_secret_value()):
            raise _refusal(name, "its secret belonged to an account that was deleted: give it a new one")
        if not user:
            raise _refusal(name, BARRED)
        if await self._has_left_groups(user, webhook):  # Snag would take a 202 for delivered
            raise _refusal(name, "its user may no longer ask its agent")
        return user

    async def _has_left_groups(self, user: str, webhook: WebhookConfig) -> bool:
        """Whether its user has left the groups that let them ask. False if Nextcloud cannot say now."""
        assert webhook.agent
        access, room = self._access, self._access.config.rooms.get(webhook.room or "")
        token = room.token if room else None
        with self._clock.move_on_after(LOOKUP_TIMEOUT), suppress(GroupsUnreadable):
            await access.load_asker(user, webhook.agent, token)
            return not access.may_ask(user, webhook.agent, token)
        return False

    def _capture(self, name: str, user: str, body: bytes) -> Response:
        capture = parse(CaptureBody, body)
        context = present(locale=capture.locale)
        new = self._new_task(name, user, capture.capture_id, capture.text or "", body, context)
        self._quota.submit(replace(new, origin=Origin.CAPTURE))  # Snag reads only the status
        return JSONResponse({"state": "accepted"}, 202)

    async def _command(self, request: Request, name: str, user: str, body: bytes) -> Response:
        command = parse(CommandBody, body)
        context = command.context.model_dump(exclude_none=True)
        # A replay has the same id, so it finds the first call's task and runs nothing.
        new = self._new_task(name, user, request.headers["webhook-id"], command.transcript, body, context)
        task = self._quota.submit(new)
        await self._waits.until_answered(task, REPLY_WITHIN)
        work = Work(self._store, task.id)
        if work.ended_at:
            return JSONResponse({"reply": self._reply(work), "state": work.state})
        reply = self._reply(work) if work.root.ended_at else None  # it has answered, but a proposal is open
        url = self._status_url(request, name, task)
        return JSONResponse(present(reply=reply, state="working", status_url=url), 200 if reply else 202)

    async def _status(self, request: Request) -> Response:
        name = request.path_params["name"]
        number = self._ids.status_number(request.path_params["id"], name)
        webhook = self._access.config.webhooks.get(name)
        if not number or not webhook or webhook.kind != "command":
            raise Rejected(404, Message("api_refusal.no_status"))
        user, work = await self._user_of(name, webhook), Work(self._store, number)
        if work and not is_same_user(work.root.user, user):  # the name has gone to someone else
            raise Rejected(404, Message("api_refusal.no_status"))
        if work and not work.ended_at:
            return JSONResponse({"state": "working"})
        if not work or self._clock.now() - (work.ended_at or 0) > STATUS_KEPT:
            raise Rejected(
                410, Message("api_refusal.answer_gone"), state="failed"
            )  # so that Snag stops asking
        return JSONResponse({"reply": self._reply(work), "state": work.state})

    def _new_task(self, name: str, user: str, call_id: str, text: str, body: bytes, context: Json) -> NewTask:
        config = self._access.config
        webhook = config.webhooks[name]
        assert webhook.agent  # the config requires it of these kinds
        key = f"webhook:{name}:{call_id}"
        if (known := self._store.tasks.by_key(key)) and not is_same_user(known.user, user):
            key = f"webhook/{user}:{name}:{call_id}"  # the name was someone else's, and so is that answer
        return NewTask(
            agent=webhook.agent,
            origin=Origin.COMMAND,
            text=text,
            person=Person(user),
            room=config.rooms[webhook.room].token if webhook.room else None,
            key=key,
            context={**context, "webhook": name, "payload": json.loads(without_bom(body))},
        )

    def _reply(self, work: Work) -> str:
        # A command's reply cannot tell Snag to ask before speaking, and a status URL needs no key.
        if not may_read(work.audience, Occupants(None)):
            return english(Message("api_speech.withheld"))
        return speech.joined(Digest(work, self._store).spoken())

    def _status_url(self, request: Request, name: str, task: Task) -> str:
        api = self._access.config.api
        base = (api and api.public_url) or str(request.base_url)
        root = base.rstrip("/").removesuffix(BASE)  # the address that Snag was given will do
        return f"{root}/webhooks/{name}/status/{self._ids.status(task, name)}"
