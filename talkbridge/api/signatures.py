"""The phone's P-256 keys, and the strings that it signs with them.

`cryptography` takes 7 MB, so it is imported only once a phone signs something.
"""

import base64
import hashlib
import json
import re
from datetime import datetime

from talkbridge.api.wire import Assertion, Jwk, Verdict
from talkbridge.common.clock import MINUTE

CLOCK_TOLERANCE = 5 * MINUTE


def point_of(jwk: Jwk) -> bytes:
    """The key as an uncompressed point. Raises `ValueError` unless it is on the curve."""
    from cryptography.hazmat.primitives.asymmetric import ec

    x, y = _decode(jwk.x), _decode(jwk.y)
    if len(x) != 32 or len(y) != 32:
        raise ValueError("x and y take 32 bytes each")
    point = b"\x04" + x + y
    ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    return point


def thumbprint(point: bytes) -> str:
    """The key's `kid`, by RFC 7638. It is made from the bytes, so each spelling of a key gives the same."""
    jwk = {"crv": "P-256", "kty": "EC", "x": _encode(point[1:33]), "y": _encode(point[33:])}
    return _sha256(json.dumps(jwk, separators=(",", ":")))


def registration_lines(device_id: str, device_kid: str, face_id_kid: str, signed_at: str) -> list[str]:
    return ["snag-device-v1", device_id, device_kid, face_id_kid, signed_at]


def approval_lines(approval_id: str, verdict: Verdict, assertion: Assertion, nonce: str) -> list[str]:
    return [
        "snag-approval-v1",
        approval_id,
        verdict.decision,
        assertion.method,
        "" if verdict.heard_phrase is None else _sha256(verdict.heard_phrase),
        assertion.signed_at,
        nonce,
        assertion.device_id,
        assertion.kid,
    ]


def verifies(point: bytes, lines: list[str], signature: str) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec

    if any("\n" in line for line in lines):  # it would let one field pass for two
        return False
    key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    try:
        key.verify(_decode(signature), "\n".join(lines).encode(), ec.ECDSA(hashes.SHA256()))
    except (InvalidSignature, ValueError):
        return False
    return True


def is_fresh(signed_at: str, now: float) -> bool:
    try:
        time = datetime.fromisoformat(signed_at)
    except ValueError:
        return False
    return time.tzinfo is not None and abs(time.timestamp() - now) <= CLOCK_TOLERANCE


def _sha256(text: str) -> str:
    return _encode(hashlib.sha256(text.encode()).digest())


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decode(text: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z0-9_-]+={0,2}", text):  # the decoder would skip anything else
        raise ValueError("it is not base64url")
    return base64.urlsafe_b64decode(text + "==")
