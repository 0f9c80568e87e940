"""Mends the schemas of a server's tools.

One schema that it cannot read makes the MCP SDK refuse the whole list, or a model's server the whole request.
"""

import json
from functools import lru_cache
from typing import Any

from mcp.types import Tool
from pydantic_ai import UserError
from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_MAPS = ("properties", "$defs", "definitions")


def usable(tools: list[Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """The entries of a `tools/list` result with their schemas mended, and the names of the unusable ones."""
    kept, left_out = [], []
    for tool in (tool for tool in tools if isinstance(tool, dict)):
        if mended := _mended_tool(json.dumps(tool)):
            kept.append(json.loads(mended))
        else:
            left_out.append(str(tool.get("name")))
    return kept, left_out


@lru_cache(maxsize=1024)  # the tools are listed again and again
def _mended_tool(listed: str) -> str | None:
    tool = json.loads(listed)
    tool.pop("outputSchema", None)  # results are not checked against it
    try:
        tool["inputSchema"] = schema = _as_object(tool.get("inputSchema") or {})
        Tool.model_validate(tool)
        OpenAIJsonSchemaTransformer(schema).walk()
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError, UserError):
        return None
    return json.dumps(tool)


def _as_object(given: dict[str, Any]) -> dict[str, Any]:
    """The schema as one object with properties, which is all that some servers take at the top."""
    schema = _mended(given, given)
    if "object" not in schema.get("type", "object"):
        raise ValueError("the arguments are not an object")
    properties = schema.get("properties", {})
    for alternative in (each for key in _ALTERNATIVES for each in schema.pop(key, [])):
        for name, field in _resolved(alternative, schema).get("properties", {}).items():
            properties.setdefault(name, {key: value for key, value in field.items() if key != "default"})
    return schema | {"type": "object", "properties": properties}


def _mended(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    if schema is True:
        return {}
    _resolved(schema, root)
    # Go writes null for an empty map or list.
    mended = {key: value for key, value in schema.items() if value is not None or key in ("default", "const")}
    if not isinstance(mended.get("required", []), list):  # an early draft's `required: true`
        del mended["required"]
    for key in mended.keys() & {*_ALTERNATIVES, "prefixItems"}:
        mended[key] = [_mended(each, root) for each in mended[key]]
    for key in mended.keys() & _MAPS:
        mended[key] = {name: _mended(each, root) for name, each in mended[key].items() if each is not False}
    if isinstance(mended.get("additionalProperties"), dict):
        mended["additionalProperties"] = _mended(mended["additionalProperties"], root)
    if "array" in mended.get("type", ()):
        items = mended.get("items") or {}
        mended["items"] = _mended({"anyOf": items} if isinstance(items, list) else items, root)
    return mended


def _resolved(schema: dict[str, Any], root: dict[str, Any]) -> Any:
    """What the schema's `$ref` points to, or else the schema. Raises `LookupError` if that is nothing."""
    if "$ref" not in schema:
        return schema
    document, *path = schema["$ref"].split("/")
    target: Any = {"#": root}[document]
    for step in path:
        target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
    return target
