"""The HTTP channel: its parts put together, and what the daemon may ask of it."""

from collections.abc import Callable
from importlib import resources

import anyio
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from talkbridge.access import Access
from talkbridge.alerts import AlertDispatcher
from talkbridge.api.agents import AgentRoutes
from talkbridge.api.alerts import AlertRoute
from talkbridge.api.approvals import ApprovalRoutes
from talkbridge.api.calls import KeyAuth
from talkbridge.api.chats import ChatRoutes
from talkbridge.api.devices import DeviceRoutes
from talkbridge.api.ids import Ids
from talkbridge.api.monitoring import Counters, Monitoring
from talkbridge.api.ntfy import Ntfy
from talkbridge.api.outlet import ApiOutlet
from talkbridge.api.quota import Quota
from talkbridge.api.server import Server, bind
from talkbridge.api.talk import TalkGateway, wake_route
from talkbridge.api.tasks import TaskRoutes
from talkbridge.api.waits import Waits
from talkbridge.api.webhooks import WebhookRoutes
from talkbridge.api.wire import BASE, LARGEST_BODY, VERSION, Rejected
from talkbridge.boundary import Runner
from talkbridge.common.clock import Clock
from talkbridge.config.values import Address
from talkbridge.core import Outlet
from talkbridge.core.proposals import Proposals
from talkbridge.core.tasks import Tasks
from talkbridge.language import Message
from talkbridge.store import Store, StoreError
from talkbridge.store.health import Health


class ApiOutlets:
    """The channel's outlets. They are built before the core, which needs them, and the routes after it."""

    def __init__(self, store: Store, access: Access, clock: Clock) -> None:
        self.ntfy = Ntfy(access, clock)
        self.counters = Counters()
        self.outlets: list[Outlet] = [ApiOutlet(store), self.ntfy, self.counters]


class ApiChannel:
    """The HTTP server with all its routes. The constructor opens the port, or raises `ConfigError`."""

    def __init__(
        self,
        store: Store,
        access: Access,
        runner: Runner,
        clock: Clock,
        tasks: Tasks,
        proposals: Proposals,
        outlets: ApiOutlets,
        talk: TalkGateway | None,
        health: Callable[[], Health],
    ) -> None:
        self._waits = waits = Waits(store, clock)
        auth = KeyAuth(store, access, clock)
        ids, devices, quota = Ids(store), DeviceRoutes(store, clock, auth), Quota(store, clock, tasks)
        approvals = ApprovalRoutes(store, access, clock, proposals, auth, ids, waits, devices, talk)
        self.alerts = AlertDispatcher(store, access, clock, tasks, proposals)
        self.app = Starlette(
            routes=[
                *AgentRoutes(access, runner, auth).routes,
                *TaskRoutes(store, access, auth, ids, waits, approvals, quota).routes,
                *approvals.routes,
                *devices.routes,
                *ChatRoutes(store, access, auth, ids).routes,
                AlertRoute(access, self.alerts),
                *WebhookRoutes(store, access, clock, ids, waits, quota).routes,
                *Monitoring(store, access, outlets.counters, self.alerts, health).routes,
                wake_route(talk),
                Route("/openapi.yaml", _describe),
            ],
            exception_handlers={
                Rejected: _reject,
                404: _point_to_base,
                ClientDisconnect: _client_gone,
                StoreError: self._fail,
            },
            max_body_size=LARGEST_BODY,
        )
        self.app.router.redirect_slashes = False  # behind a proxy, the redirect could lead to plain http
        self._server = Server(self.app, {"X-API-Version": VERSION, "Cache-Control": "no-store"})
        self._ntfy = outlets.ntfy
        self._failure: Exception | None = None
        self._ended = anyio.Event()
        self._listener = bind(access.config)
        host, port = self.address = Address(*self._listener.getsockname()[:2])
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def serve(self) -> None:
        """Run until cancelled. Raises the `StoreError` that a request met."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._ntfy.run)
            group.start_soon(self.alerts.run)
            await self._server.serve_on(self._listener)
            if self._failure:
                raise self._failure
            self._ended.set()

    def stop(self) -> None:
        """Take no more requests. Those that wait for a running task go on waiting."""
        self._server.should_exit = True

    async def flush(self) -> None:
        """Answer whoever still waits. Call it once the core has stopped."""
        self._waits.release()
        await self._ended.wait()

    def close(self) -> None:
        self._listener.close()

    async def _fail(self, request: Request, error: Exception) -> Response:
        self._failure = error
        self._server.should_exit = self._server.force_exit = True
        return Rejected(503, Message("api_refusal.cannot_save")).response


async def _describe(request: Request) -> Response:
    description = resources.files(__package__).joinpath("openapi.yaml").read_bytes()
    return Response(description, media_type="application/yaml")


async def _reject(request: Request, error: Exception) -> Response:
    assert isinstance(error, Rejected)
    return error.response


async def _point_to_base(request: Request, error: Exception) -> Response:
    return Rejected(404, Message("api_refusal.not_found"), detail=f"the base URL ends in {BASE}/").response


async def _client_gone(request: Request, error: Exception) -> Response:
    return Response(status_code=400)
