"""`POST devices` and `DELETE devices/{id}`, and what a registered phone's signature proves."""

from dataclasses import dataclass

import structlog
from pydantic import ValidationError
from starlette.responses import JSONResponse, Response

from talkbridge.api import signatures
from talkbridge.api.calls import Call, KeyAuth
from talkbridge.api.wire import Assertion, Registration, Rejected, Verdict, parse
from talkbridge.common.clock import Clock
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.devices import Device, DeviceStatus

log = structlog.get_logger()

MOST_DEVICES = 20  # under one key, revoked ones included until they are pruned


@dataclass(frozen=True, slots=True)
class Proof:
    """What an approval's signed assertion has shown."""

    verified: bool = False
    """The signature was right, so its nonce is spent, even if it came too late to count."""
    method: str | None = None
    """How the person decided, if every check passed."""


class DeviceRoutes:
    """Registers and revokes phones, and checks their signatures on approvals."""

    def __init__(self, store: Store, clock: Clock, auth: KeyAuth) -> None:
        self._store = store
        self._clock = clock
        self._table = store.devices
        self.routes = [
            auth.route("POST", "devices", self._register),
            auth.route("DELETE", "devices/{id}", self._revoke),
        ]

    def proof(self, call: Call, verdict: Verdict, nonce: str) -> Proof:
        """The spec's four checks of an assertion, in its order."""
        try:
            assertion = Assertion.model_validate(verdict.auth)
        except ValidationError:
            return Proof()
        device = self._table.get(assertion.device_id)
        if not device or device.key != call.key.id or device.status != "active":
            return Proof()
        point = device.face_id_key if assertion.method == "face_id" else device.device_key
        if not point or signatures.thumbprint(point) != assertion.kid:
            return Proof()
        lines = signatures.approval_lines(call.id, verdict, assertion, nonce)
        if not signatures.verifies(point, lines, assertion.sig):
            return Proof()
        fresh = signatures.is_fresh(assertion.signed_at, self._clock.now())
        return Proof(verified=True, method=assertion.method if fresh else None)

    async def _register(self, call: Call) -> Response:
        call.require("approve")
        registration = parse(Registration, call.body)
        device_id, (device_key, face_id_key) = registration.device_id, _points(registration)
        with self._store.transaction():
            known = self._table.get(device_id)
            self._check(registration, device_key, face_id_key, known)
            held = known and known.key == call.key.id
            if not held and len(self._table.under(call.key.id)) >= MOST_DEVICES:
                raise Rejected(409, Message("api_refusal.too_many_phones"))
            if known and held and known.face_id_key == face_id_key and known.status != "revoked":
                status: DeviceStatus = known.status
            else:
                # Only a first phone is trusted at once. A new Face ID key is not: a passcode can make one.
                status = "pending" if self._store.proposals.has_had_phone(call.user) else "active"
                self._table.register(device_id, call.key.id, device_key, face_id_key, status)
                report = log.info if status == "active" else log.warning
                report(f"device {status}", device=device_id, user=call.user, replaced=bool(known))
            return call.remember(JSONResponse({"device": {"device_id": device_id, "status": status}}))

    def _check(
        self, registration: Registration, device_key: bytes, face_id_key: bytes | None, known: Device | None
    ) -> None:
        lines = signatures.registration_lines(
            registration.device_id,
            signatures.thumbprint(device_key),
            signatures.thumbprint(face_id_key) if face_id_key else "",
            registration.signed_at,
        )
        signed = signatures.verifies(device_key, lines, registration.sig)
        if known and not (signed and device_key == known.device_key):
            raise Rejected(409, Message("api_refusal.phone_known"))
        if not signed:
            raise _invalid("sig: the device key did not make it")
        if not signatures.is_fresh(registration.signed_at, self._clock.now()):
            raise _invalid("signed_at: it is not within 5 minutes of the server's clock")

    async def _revoke(self, call: Call) -> Response:
        call.require("approve")
        with self._store.transaction():
            device = self._table.get(call.id)
            if not device or device.key != call.key.id:
                raise Rejected(404, Message("api_refusal.no_phone"))
            self._table.set_status(device, "revoked")
            log.info("device revoked", device=device.id, user=device.user)
            return call.remember(Response(status_code=204))


def _points(registration: Registration) -> tuple[bytes, bytes | None]:
    """The device key, and the Face ID key if there is one."""
    points = {}
    for key in registration.keys:
        try:
            points[key.use] = signatures.point_of(key.jwk)
        except ValueError:
            raise _invalid(f"keys: the {key.use} jwk is not a P-256 key") from None
        if signatures.thumbprint(points[key.use]) != key.kid:
            raise _invalid(f"keys: the {key.use} kid is not the thumbprint of its jwk")
    if "device" not in points or len(set(points.values())) < len(registration.keys):
        raise _invalid("keys: send one device key, and at most one face_id key that differs from it")
    return points["device"], points.get("face_id")


def _invalid(detail: str) -> Rejected:
    return Rejected(400, Message("api_refusal.bad_phone_keys"), detail=detail)
