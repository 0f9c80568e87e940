"""The life of a request: sign in, run the handler, wait if it is a long poll, tell the bots, answer."""

import asyncio
import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from email.utils import formatdate

import anyio.to_thread
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tests.support.simulator import (
    account_api,
    admin_api,
    bot_api,
    chat_api,
    costs,
    dav_api,
    notification_api,
    personal_api,
    reaction_api,
    room_api,
    share_api,
    webhooks,
    wire,
)
from tests.support.simulator.calls import INVALID_QUERY, OCS, TALK, Answer, Call, Endpoint, Refusal, Wait
from tests.support.simulator.talk import Talk

COOKIE = "oc_session"
_TOKEN = re.compile("[a-z0-9]{4,30}")
_CACHE_TICK = 0.05
_METHODS = ["GET", "POST", "PUT", "DELETE"]


class App:
    def __init__(self, talk: Talk, base_path: str, tick: float) -> None:
        self._talk = talk
        self._base_path = base_path
        self._tick = tick
        apis = (
            chat_api,
            notification_api,
            room_api,
            reaction_api,
            account_api,
            admin_api,
            dav_api,
            personal_api,
            share_api,
            bot_api,
        )
        endpoints = [endpoint for api in apis for endpoint in api.endpoints]
        endpoints += [Endpoint(method, OCS + "/{rest:path}", "unknown", _unknown) for method in _METHODS]
        self.asgi = Starlette(routes=[self._route(endpoint) for endpoint in endpoints])

    def _route(self, endpoint: Endpoint) -> Route:
        serve = functools.partial(self._serve, endpoint)
        return Route(self._base_path + endpoint.path, serve, methods=[endpoint.method])

    async def _serve(self, endpoint: Endpoint, request: Request) -> Response:
        try:
            return await self._respond(endpoint, request)
        except (ClientDisconnect, asyncio.CancelledError):
            return Response(status_code=503)  # nobody is listening: the client left, or we are stopping

    async def _respond(self, endpoint: Endpoint, request: Request) -> Response:
        talk, body = self._talk, await request.body()
        call = Call(
            talk, wire.parameters(request, body), body, request.headers, request.cookies.get(COOKIE, "")
        )
        with talk.monitor.changing():
            result = self._handle(endpoint, request, call)
            caller = call.credential.user.id if call.credential else call.login
            talk.requests[caller, endpoint.kind] += 1
            talk.server_seconds[caller, endpoint.kind] += costs.server_seconds(endpoint.kind, call.entries)
            call.afterwards += webhooks.take_steps(talk)
        if isinstance(result, Wait):
            result = await self._wait(result, call.actor.id)
        for step in call.afterwards:  # as in Talk, a slow bot holds up the sender
            await anyio.to_thread.run_sync(step, abandon_on_cancel=True)
        response = wire.enveloped(result, request) if isinstance(result, Answer) else result
        response.headers["Date"] = formatdate(talk.now(), usegmt=True)
        if call.new_cookie:
            response.set_cookie(COOKIE, call.new_cookie, path=self._base_path or "/", httponly=True)
        return response

    def _handle(self, endpoint: Endpoint, request: Request, call: Call) -> Answer | Response | Wait:
        try:
            if endpoint.path.startswith(TALK) and not _TOKEN.fullmatch(
                request.path_params.get("token", "none")
            ):
                return _unknown(call)
            if not self._sign_in(request, call) or (
                call.credential and call.user in self._talk.accounts.disabled
            ):
                return wire.unauthorised()
            if endpoint.path.startswith(OCS) and request.headers.get("OCS-APIRequest") != "true":
                return wire.json_response({"message": "CSRF check failed"}, 412)
            if endpoint.path.startswith(personal_api.DAV) and wire.bearer_token(request):
                return personal_api.answer_dav(call, request)
            return endpoint.handler(call)
        except Refusal as refusal:
            return refusal.answer

    def _sign_in(self, request: Request, call: Call) -> bool:
        """Fill in who is calling. False for bad credentials; none at all may still be a guest."""
        accounts = self._talk.accounts
        call.login, password = wire.basic_credentials(request) or ("", "")
        if call.cookie in accounts.rejected_cookies:
            return False
        call.credential = accounts.sessions.get(call.cookie)  # a valid cookie beats the header
        if not call.credential and (token := wire.bearer_token(request)):
            call.credential = accounts.sign_in_with_token(token)
            call.new_cookie = call.credential.cookie if call.credential else ""
            return call.credential is not None
        if call.credential or not call.login:
            return True
        if accounts.blocked:
            raise Refusal(429, "Reached maximum delay")
        call.credential = accounts.sign_in(call.login, password)
        call.new_cookie = call.credential.cookie if call.credential else ""
        return call.credential is not None

    async def _wait(self, wait: Wait, user: str) -> Answer:
        """Like a PHP worker, this never notices that the client has hung up."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        started = loop.time()
        wake = functools.partial(loop.call_soon_threadsafe, arrived.set)
        with self._holding_worker(wait, user, wake), contextlib.suppress(TimeoutError):
            while True:
                with self._talk.monitor.lock:
                    if answer := wait.check():
                        return answer
                    arrived.clear()
                async with asyncio.timeout_at(started + wait.seconds):
                    await self._news(arrived)
                if self._tick:  # Talk looks only once a tick, counted from the poll's start
                    await asyncio.sleep((started - loop.time()) % self._tick)
        with self._talk.monitor.lock:
            return wait.otherwise()

    async def _news(self, arrived: asyncio.Event) -> None:
        """Wait for a new row. The poll cache runs out with no event, so with it on we look regularly."""
        patience = _CACHE_TICK if self._talk.settings.poll_cache else None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await arrived.wait()

    @contextlib.contextmanager
    def _holding_worker(self, wait: Wait, user: str, wake: Callable[[], object]) -> Iterator[None]:
        talk = self._talk
        with talk.monitor.changing():
            wait.room.watchers.add(wake)
            talk.waiting_polls[user] += 1
            talk.peak_waiting_polls[user] = max(talk.peak_waiting_polls[user], talk.waiting_polls[user])
        try:
            yield
        finally:
            with talk.monitor.changing():
                wait.room.watchers.remove(wake)
                talk.waiting_polls[user] -= 1


def _unknown(call: Call) -> Answer:
    return Answer(status=404, message=INVALID_QUERY)
