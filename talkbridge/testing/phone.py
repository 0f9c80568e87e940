"""A model of Snag on a phone, as a client of the agent API and of webhooks.

It is written from the published API and shares no code with the server, so each checks the other.
"""

import base64
import hashlib
import hmac
import json
import ssl
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from time import time
from typing import Any, Self

import httpx
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

Json = dict[str, Any]


class EnclaveKey:
    """One of the P-256 keys in the phone's Secure Enclave."""

    def __init__(self) -> None:
        self._private = ec.generate_private_key(ec.SECP256R1())
        point = self._private.public_key().public_numbers()
        x, y = (_base64url(number.to_bytes(32)) for number in (point.x, point.y))
        self.jwk = {"kty": "EC", "crv": "P-256", "x": x, "y": y}
        self.kid = _digest(json.dumps(self.jwk, sort_keys=True, separators=(",", ":")))

    def sign(self, *lines: str) -> str:
        return _base64url(self._private.sign("\n".join(lines).encode(), ec.ECDSA(hashes.SHA256())))


class Phone:
    """One phone with Snag on it. Use it as a context manager.

    `url` is the bridge's address without `/snag/v1/`.
    A method that Snag may be refused on returns the response. The others raise on an error status.
    """

    def __init__(self, url: str, key: str = "", *, now: Callable[[], float] = time) -> None:
        self.url = url
        self.key = key
        self.now = now
        self.device_id = str(uuid.uuid4()).upper()
        self.device_key = EnclaveKey()
        self.face_id_key: EnclaveKey | None = EnclaveKey()
        self.registered = False
        self.driving = False
        self.session_id = str(uuid.uuid4()).upper()
        self._http = httpx.Client(verify=_tls(), trust_env=False, timeout=35)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    @property
    def context(self) -> Json:
        source = "carplay" if self.driving else "phone"
        return {"driving": self.driving, "source": source, "locale": "en_GB", "session_id": self.session_id}

    def send(self, method: str, path: str, body: Json | None = None, *, once: str = "") -> httpx.Response:
        """Any call to the agent API. `once` is its Idempotency-Key, which is otherwise fresh."""
        headers = {"Authorization": f"Bearer {self.key}", "Accept": "application/json"}
        if method == "POST":
            headers["Idempotency-Key"] = once or str(uuid.uuid4())
        return self._http.request(method, f"{self.url}/snag/v1/{path}", json=body, headers=headers)

    def get(self, path: str) -> Any:
        """The JSON at a path of the agent API."""
        return self.send("GET", path).raise_for_status().json()

    def connect(self) -> list[Json]:
        """Read the agents and, if the server takes signed approvals, register."""
        served = self.get("agents")
        if served.get("approval_auth") and not self.registered:
            self.register().raise_for_status()
        return list(served["agents"])

    def registration(self) -> Json:
        """The signed body with which the phone registers its keys."""
        keys = {"device": self.device_key, "face_id": self.face_id_key}
        kids, signed_at = [key.kid if key else "" for key in keys.values()], self._timestamp()
        return {
            "device_id": self.device_id,
            "keys": [{"use": use, "kid": key.kid, "jwk": key.jwk} for use, key in keys.items() if key],
            "signed_at": signed_at,
            "sig": self.device_key.sign("snag-device-v1", self.device_id, *kids, signed_at),
        }

    def register(self) -> httpx.Response:
        response = self.send("POST", "devices", self.registration())
        self.registered |= response.is_success
        return response

    def remove_server(self) -> httpx.Response:
        """Unregister, as Snag does when its user removes the server."""
        return self.send("DELETE", f"devices/{self.device_id}")

    def ask(self, agent: str, utterance: str, *, timeout: int = 20, once: str = "") -> httpx.Response:
        """Ask an agent, and wait up to `timeout` seconds for its answer."""
        body = {"agent_id": agent, "utterance": utterance, "context": self.context, "timeout": timeout}
        return self.send("POST", "ask", body, once=once)

    def dispatch(self, agent: str, utterance: str, *, once: str = "") -> httpx.Response:
        """Start a task without waiting for its answer."""
        body = {"agent_id": agent, "utterance": utterance, "mode": "now", "context": self.context}
        return self.send("POST", "tasks", body, once=once)

    def task(self, task_id: str) -> Json:
        return dict(self.get(f"tasks/{task_id}")["task"])

    def attention(self) -> list[Json]:
        """The approvals that wait for this user."""
        return [item["approval"] for item in self.get("attention")["items"] if item["type"] == "approval"]

    def verdict(
        self,
        approval: Json,
        decision: str = "approve",
        *,
        method: str | None = None,
        heard: str | None = "approve",
        key: EnclaveKey | None = None,
    ) -> Json:
        """A decision's body. With a `method` it is signed, by `key` or else by the key that fits."""
        body: Json = {"decision": decision, "context": self.context}
        if heard is not None:
            body["heard_phrase"] = heard
        if method:
            key = key or (self.face_id_key if method == "face_id" else None) or self.device_key
            at, nonce = self._timestamp(), approval.get("auth_nonce", "")
            said = [approval["id"], decision, method, "" if heard is None else _digest(heard)]
            signature = key.sign("snag-approval-v1", *said, at, nonce, self.device_id, key.kid)
            signer = {"device_id": self.device_id, "kid": key.kid}
            body["auth"] = {"v": 1, "method": method, **signer, "signed_at": at, "sig": signature}
        return body

    def decide(self, approval: Json, decision: str = "approve", **how: Any) -> httpx.Response:
        """Send a `verdict`. As Snag does, keep in `approval` the nonce that a refusal brings."""
        response = self.send("POST", f"approvals/{approval['id']}", self.verdict(approval, decision, **how))
        if response.status_code == 409 and "auth_nonce" in response.json():
            approval["auth_nonce"] = response.json()["auth_nonce"]
        return response

    def capture(
        self, webhook: str, secret: str, text: str, *, capture_id: str = "", **more: Any
    ) -> httpx.Response:
        """Post a voice note to a capture webhook. `more` adds fields to its body."""
        capture_id = capture_id or str(uuid.uuid4())
        body: Json = {
            "actions": [],
            "capture_id": capture_id,
            "id": capture_id,
            "kind": "voice",
            "locale": "en_GB",
        }
        body |= {"recorded_at": self._timestamp(), "source": "snag", "text": text, **more}
        return self.post_webhook(
            webhook, _compact(body), {"Idempotency-Key": capture_id, "X-Snag-Secret": secret}
        )

    def signed_command(self, secret: str, transcript: str, **slots: str) -> tuple[bytes, dict[str, str]]:
        """The body and headers of a command webhook."""
        message_id, sent_at = f"msg_{uuid.uuid4().hex}", str(int(self.now()))
        context = {name: value for name, value in self.context.items() if name != "session_id"}
        fields = {"command": "command", "context": context, "id": message_id, "slots": slots, "user": "snag"}
        body = _compact(
            fields | {"timestamp": self._timestamp(), "transcript": transcript, "type": "snag.command"}
        )
        key = base64.b64decode(secret[6:]) if secret.startswith("whsec_") else secret.encode()
        signature = base64.b64encode(hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256"))
        return body, {
            "Idempotency-Key": message_id,
            "webhook-id": message_id,
            "webhook-timestamp": sent_at,
            "webhook-signature": f"v1,{signature.decode()}",
        }

    def command(self, webhook: str, secret: str, transcript: str, **slots: str) -> httpx.Response:
        """Post a signed command to a command webhook."""
        return self.post_webhook(webhook, *self.signed_command(secret, transcript, **slots))

    def post_webhook(self, webhook: str, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        sent = {"Content-Type": "application/json", "User-Agent": "Snag", **headers}
        encoded = {name.encode(): value.encode() for name, value in sent.items()}
        return self._http.post(f"{self.url}/webhooks/{webhook}", content=body, headers=encoded)

    def fetch(self, url: str) -> httpx.Response:
        """A GET with no key, as for a command's status URL."""
        return self._http.get(url, headers={"Accept": "application/json"})

    def _timestamp(self) -> str:
        return datetime.fromtimestamp(self.now(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _compact(body: Json) -> bytes:
    return json.dumps(body, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def _digest(text: str) -> str:
    return _base64url(hashlib.sha256(text.encode()).digest())


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
