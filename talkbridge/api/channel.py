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
from talkbridge.api.agents import Agents
from talkbridge.api.alerts import AlertRoute
from talkbridge.api.allowance import Allowance
from talkbridge.api.approvals import Approvals
from talkbridge.api.chats import Chats
from talkbridge.api.devices import Devices
from talkbridge.api.ids import Ids
from talkbridge.api.monitoring import Counters, Monitoring
from talkbridge.api.ntfy import Ntfy
from talkbridge.api.outlet import ApiOutlet
from talkbridge.api.server import Server, bind
from talkbridge.api.talk import Talk, wake_route
from talkbridge.api.tasks import TaskRoutes
from talkbridge.api.waits import Waits
from talkbridge.api.webhooks import Webhooks
from talkbridge.api.wire import BASE, LARGEST_BODY, VERSION, Rejected
from talkbridge.common.clock import Clock
from talkbridge.config.values import Address
from talkbridge.core import Core, Outlet
from talkbridge.store import Store, StoreError
from talkbridge.store.health import Health


class ApiOutlets:
    """The half that hears the core, which is built with it."""

    def __init__(self, store: Store, access: Access, clock: Clock) -> None:
        self.ntfy = Ntfy(access, clock)
        self.counters = Counters()
        self.outlets: list[Outlet] = [ApiOutlet(store), self.ntfy, self.counters]


class ApiChannel:
    """Making one opens the port, or raises `ConfigError`. `close` gives the port back."""

    def __init__(
        self, core: Core, outlets: ApiOutlets, talk: Talk | None, health: Callable[[], Health]
    ) -> None:
        self._waits = waits = Waits(core)
        ids, devices, allowance = Ids(core.store), Devices(core), Allowance(core)
        approvals = Approvals(core, ids, waits, devices, talk)
        self.alerts = AlertDispatcher(core.store, core.access, core.clock, core.tasks, core.proposals)
        self.app = Starlette(
            routes=[
                *Agents(core).routes,
                *TaskRoutes(core, ids, waits, approvals, allowance).routes,
                *approvals.routes,
                *devices.routes,
                *Chats(core, ids).routes,
                AlertRoute(core.access, self.alerts),
                *Webhooks(core, ids, waits, allowance).routes,
                *Monitoring(core, outlets.counters, self.alerts, health).routes,
                wake_route(talk),
                Route("/openapi.yaml", _describe),
            ],
            exception_handlers={
                Rejected: _reject,
                404: _point_to_base,
                ClientDisconnect: _nobody_listens,
                StoreError: self._fail,
            },
            max_body_size=LARGEST_BODY,
        )
        self.app.router.redirect_slashes = False  # behind a proxy, the redirect could lead to plain http
        self._server = Server(self.app, {"X-API-Version": VERSION, "Cache-Control": "no-store"})
        self._ntfy = outlets.ntfy
        self._failure: Exception | None = None
        self._ended = anyio.Event()
        self._listener = bind(core.config)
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
        """Once the core has stopped: answer whoever still waits."""
        self._waits.release()
        await self._ended.wait()

    def close(self) -> None:
        self._listener.close()

    async def _fail(self, request: Request, error: Exception) -> Response:
        self._failure = error
        self._server.should_exit = self._server.force_exit = True
        return Rejected(503, "The server can't save anything now.").response


async def _describe(request: Request) -> Response:
    description = resources.files(__package__).joinpath("openapi.yaml").read_bytes()
    return Response(description, media_type="application/yaml")


async def _reject(request: Request, error: Exception) -> Response:
    assert isinstance(error, Rejected)
    return error.response


async def _point_to_base(request: Request, error: Exception) -> Response:
    return Rejected(404, "Nothing is at that address.", detail=f"the base URL ends in {BASE}/").response


async def _nobody_listens(request: Request, error: Exception) -> Response:
    return Response(status_code=400)
