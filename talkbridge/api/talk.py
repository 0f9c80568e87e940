"""What the HTTP side needs from the Talk channel, and the route on which Talk wakes it."""

from typing import Protocol

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from talkbridge.store.proposals import StoredProposal


class TalkGateway(Protocol):
    """The Talk channel as the HTTP channel sees it, since neither may import the other."""

    def wake(self, random: str, signature: str, body: bytes) -> bool: ...

    async def members(self, token: str) -> set[str] | None: ...

    async def inspect(self, proposal: StoredProposal) -> bool: ...


def wake_route(talk: TalkGateway | None) -> Route:
    async def wake(request: Request) -> Response:
        random = request.headers.get("X-Nextcloud-Talk-Random", "")
        signature = request.headers.get("X-Nextcloud-Talk-Signature", "")
        signed = talk and talk.wake(random, signature, await request.body())
        return Response(status_code=200 if signed else 401)

    return Route("/talk/wake", wake, methods=["POST"])
