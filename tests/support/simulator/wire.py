"""Bytes in and out: parameters, Basic credentials, and the OCS envelope in JSON or XML."""

import base64
import json
from typing import Any
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from starlette.requests import Request
from starlette.responses import Response

from tests.support.simulator.calls import Answer


def parameters(request: Request, body: bytes) -> dict[str, Any]:
    found = _form(request.scope["query_string"])
    content_type = request.headers.get("Content-Type", "")
    if content_type.startswith("application/x-www-form-urlencoded"):
        found |= _form(body)
    elif content_type.startswith("application/json"):
        found |= _json_object(body)
    return found | request.path_params


def basic_credentials(request: Request) -> tuple[str, str] | None:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        login, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return (login, password) if scheme.lower() == "basic" and login else None


def bearer_token(request: Request) -> str | None:
    header = request.headers.get("Authorization", "")
    return header.removeprefix("Bearer ") if header.startswith("Bearer ") else None


def json_response(value: object, status: int = 200) -> Response:
    content = json.dumps(value, separators=(",", ":"))
    return Response(content, status, media_type="application/json; charset=utf-8")


def enveloped(answer: Answer, request: Request) -> Response:
    if answer.status == 304:
        return Response(status_code=304, headers=answer.headers)
    ok = answer.status < 400
    meta = {
        "status": "ok" if ok else "failure",
        "statuscode": answer.code or answer.status,
        "message": "OK" if ok else answer.message,
    }
    envelope = {"meta": meta, "data": answer.data}
    if _wants_json(request):
        response = json_response({"ocs": envelope}, answer.status)
    else:
        response = Response(_xml(envelope), answer.status, media_type="application/xml; charset=utf-8")
    response.headers.update(answer.headers)
    return response


def unauthorised() -> Response:
    """Nextcloud turns a password down before it looks at `format`, so this is always XML."""
    meta = {"status": "failure", "statuscode": 997, "message": "Unauthorised"}
    headers = {
        "Content-Type": "text/xml; charset=UTF-8",
        "WWW-Authenticate": 'Basic realm="Authorisation Required"',
    }
    return Response(_xml({"meta": meta, "data": ()}), 401, headers)


def _wants_json(request: Request) -> bool:
    if b"format=" in request.scope["query_string"]:
        return b"format=json" in request.scope["query_string"]
    return "application/json" in request.headers.get("Accept", "")


def _form(encoded: bytes) -> dict[str, Any]:
    # Invalid UTF-8 is kept as surrogates, for the handler to refuse.
    text = encoded.decode(errors="surrogateescape")
    return dict(parse_qsl(text, keep_blank_values=True, errors="surrogateescape"))


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
        json.dumps(value, ensure_ascii=False).encode()  # to PHP, a lone surrogate spoils the whole body
    except ValueError:
        return {}
    return {name: item for name, item in value.items() if item is not None} if isinstance(value, dict) else {}


def _xml(envelope: dict[str, Any]) -> str:
    return '<?xml version="1.0"?>\n' + _element("ocs", envelope, "")


def _element(name: str, value: object, indent: str) -> str:
    if not value and type(value) is not int:
        return f"{indent}<{name}/>\n"
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else (("element", item) for item in value)
        children = "".join(_element(key, item, indent + " ") for key, item in items)
        return f"{indent}<{name}>\n{children}{indent}</{name}>\n"
    return f"{indent}<{name}>{escape(str(1 if value is True else value))}</{name}>\n"
