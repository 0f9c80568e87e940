"""Alert webhooks. A 2xx means that the call is committed."""

import structlog
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from talkbridge.access import Access
from talkbridge.alerts import AlertDispatcher, TooManyAlerts
from talkbridge.alerts.senders import AlertmanagerBody, JsonBody, KumaBody
from talkbridge.api.wire import LARGEST_BODY, Rejected, is_secret, parse
from talkbridge.config import WebhookConfig
from talkbridge.language import Message
from talkbridge.store.alerts import Alert

log = structlog.get_logger()

LARGEST_GROUP = 4 * 1024 * 1024  # Alertmanager sends a whole group in one body, and does not retry a 413

_KINDS = ("alertmanager", "uptime-kuma", "json")


class AlertRoute(Route):
    """The route of the alert webhooks. Snag's have the same path, so it matches only the alerts' names."""

    def __init__(self, access: Access, dispatcher: AlertDispatcher) -> None:
        super().__init__("/webhooks/{name}", self._receive, methods=["POST"], max_body_size=LARGEST_GROUP)
        self._access = access
        self._dispatcher = dispatcher

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        return (match, found) if found and self._settings(found["path_params"]["name"]) else (Match.NONE, {})

    def _settings(self, name: str) -> WebhookConfig | None:
        webhook = self._access.config.webhooks.get(name)
        return webhook if webhook and webhook.kind in _KINDS else None

    async def _receive(self, request: Request) -> Response:
        name = request.path_params["name"]
        try:
            self._authenticate(request, name)  # so that a stranger's body is never read
            body = await request.body()
            kind = self._authenticate(request, name).kind  # a reload may have come in between
            new = self._dispatcher.receive(name, _read(kind, name, request, body))
        except TooManyAlerts as error:
            log.warning("webhook refused", webhook=name, reason=str(error))
            # Not 429, which Alertmanager does not retry.
            headers = {"Retry-After": "30"}
            raise Rejected(
                503, Message("api_refusal.too_many_alerts"), headers=headers, detail=str(error)
            ) from None
        return JSONResponse({"state": "accepted", "new": new}, 202)

    def _authenticate(self, request: Request, name: str) -> WebhookConfig:
        webhook = self._settings(name)
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        secret = webhook.secret.get_secret_value() if webhook and webhook.secret else ""
        if webhook and secret and scheme.lower() == "bearer" and is_secret(given.strip(), secret):
            return webhook
        problem = "send the webhook's secret as `Authorization: Bearer SECRET`"
        log.warning("webhook refused", webhook=name, reason="its secret is missing or wrong")
        headers = {"WWW-Authenticate": 'Bearer realm="talkbridge"'}
        raise Rejected(401, Message("api_refusal.bad_webhook_call"), headers=headers, detail=problem)


def _read(kind: str, name: str, request: Request, body: bytes) -> list[Alert]:
    if kind == "alertmanager":
        return parse(AlertmanagerBody, body).read(name)
    if kind == "uptime-kuma":
        return parse(KumaBody, body).read(name)
    if len(body) > LARGEST_BODY:  # each is kept whole until the agent has it
        raise Rejected(
            413, Message("api_refusal.too_large"), detail=f"it takes at most {LARGEST_BODY:,} bytes"
        )
    return parse(JsonBody, body).read(name, request.headers.get("Idempotency-Key"))
