"""What every call to the agent API goes through: its key, and its Idempotency-Key."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from talkbridge.access import Access, GroupsUnreadable
from talkbridge.api.wire import BARRED, BASE, Rejected, present
from talkbridge.common.clock import Clock
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.keys import Key, KeyTable
from talkbridge.store.proposals import ApprovalRule
from talkbridge.store.responses import StoredResponse


class Call:
    """A request with a valid key."""

    def __init__(
        self,
        store: Store,
        access: Access,
        clock: Clock,
        request: Request,
        key: Key,
        user: str,
        body: bytes,
        at: float,
    ) -> None:
        self._store = store
        self._access = access
        self._clock = clock
        self._responses = store.responses
        self.request = request
        self.key = key
        self.user = user
        """The key's user, in the one spelling that the bridge uses."""
        self.body = body
        self.at = at
        """When it arrived."""
        self._arrived = clock.monotonic()
        self._idempotency_key = None if request.method in ("GET", "HEAD") else _idempotency_key(request)
        target = json.dumps([request.method, request.scope["path"], request.scope["query_string"].hex()])
        self._digest = hashlib.sha256(target.encode() + body).digest()
        self._remembered: StoredResponse | None = None

    @property
    def id(self) -> str:
        """The `{id}` in the path."""
        return str(self.request.path_params["id"])

    @property
    def waited(self) -> float:
        """Seconds since the request arrived."""
        return self._clock.monotonic() - self._arrived

    async def load_user(self) -> None:
        """Read the user's groups, where they matter."""
        access, user = self._access, self.user
        with groups_or_503():
            for agent in filter(self.key.covers, list(access.config.agents)):
                await access.load_asker(user, agent)
                if "approve" in self.key.scopes:
                    await access.load_approver(user, ApprovalRule(agent), fresh=False)

    def authenticate_again(self) -> None:
        """Check the key again after a wait, in which it may have been revoked or its account disabled."""
        _authenticate(self._store.keys, self.request)
        if self._access.accounts.is_barred(self.user):
            raise _invalid_key(BARRED)

    async def authenticate_after_wait(self) -> None:
        """As `authenticate_again`, after a wait so long that the account has to be looked up again."""
        await self._access.accounts.refresh(self.user)
        self.authenticate_again()

    def require(self, *scopes: str) -> None:
        """Raise `Rejected` unless the key has at least one of these scopes."""
        if not set(scopes) & set(self.key.scopes):
            raise Rejected(
                403, Message("api_refusal.scope_missing"), detail=f"it needs the scope {' or '.join(scopes)}"
            )

    def may_ask(self, agent: str) -> bool:
        return self.key.covers(agent) and self._access.may_ask(self.user, agent)

    def may_decide(self, rule: ApprovalRule) -> bool:
        allowed = "approve" in self.key.scopes and self.key.covers(rule.agent)
        return allowed and self._access.may_decide(self.user, rule)

    def may_approve(self, rule: ApprovalRule) -> bool:
        return self.may_decide(rule) and self._access.may_approve(self.user, rule)

    def replay(self) -> Response | None:
        """The response to an earlier copy of this request. Ask again after any `await`."""
        known = self._responses.get(self.key.id, self._idempotency_key) if self._idempotency_key else None
        if not known:
            return None
        if known.request != self._digest:
            raise Rejected(422, Message("api_refusal.key_reused"), code="IDEMPOTENCY_KEY_REUSED")
        return Response(known.body, known.status, {"X-Idempotency-Replayed": "true"}, "application/json")

    def remember(self, response: Response) -> Response:
        """Keep what a repeat is to get. Call it in the transaction that gives the request its effect."""
        stored = StoredResponse(self._digest, response.status_code, bytes(response.body))
        if self._idempotency_key and stored != self._remembered:
            self._responses.put(self.key.id, self._idempotency_key, stored)
            self._remembered = stored
        return response


@contextmanager
def groups_or_503() -> Iterator[None]:
    """Reject the request, for a retry, if Nextcloud cannot say which groups a user is in."""
    try:
        yield
    except GroupsUnreadable:
        spoken = Message("api_refusal.nextcloud_unreachable")
        raise Rejected(503, spoken, headers={"Retry-After": "10"}) from None


class KeyAuth:
    """Makes the routes that need a key."""

    def __init__(self, store: Store, access: Access, clock: Clock) -> None:
        self._store = store
        self._access = access
        self._clock = clock

    def route(self, method: str, path: str, handler: Callable[[Call], Awaitable[Response]]) -> Route:
        """A route under the API's base. `handler` is called only for a valid key, and not for a replay."""

        async def endpoint(request: Request) -> Response:
            at = self._clock.now()
            key = _authenticate(self._store.keys, request)
            body = await request.body()
            if not (user := await self._access.identify(key.user)):
                raise _invalid_key(BARRED)
            call = Call(self._store, self._access, self._clock, request, key, user, body, at)
            await call.load_user()
            call.authenticate_again()
            response = call.replay() or await handler(call)
            self._store.database.sync()  # what a response confirms must outlast a power cut
            return response

        return Route(f"{BASE}/{path}", endpoint, methods=[method])


def _authenticate(keys: KeyTable, request: Request) -> Key:
    # The store is asked each time, so that `keys revoke` acts at once.
    scheme, _, text = request.headers.get("Authorization", "").partition(" ")
    key = keys.authenticate(text.strip()) if scheme.lower() == "bearer" else None
    if not key:
        raise _invalid_key()
    return key


def _invalid_key(detail: str | None = None) -> Rejected:
    headers = {"WWW-Authenticate": 'Bearer realm="talkbridge"'}
    return Rejected(401, Message("api_refusal.invalid_key"), headers=headers, **present(detail=detail))


def _idempotency_key(request: Request) -> str | None:
    text = request.headers.get("Idempotency-Key")
    if text is not None and not re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", text):
        detail = "Idempotency-Key takes 1 to 128 letters, digits, _ . and -"
        raise Rejected(400, Message("api_refusal.unreadable"), detail=detail)
    return text
