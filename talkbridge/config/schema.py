"""A JSON Schema of the config, for editors.

An editor reads YAML scalars with their types, while the loader reads them as text, so the schema allows both.
"""

from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from talkbridge.common import fields
from talkbridge.common.people import as_people
from talkbridge.common.settings import as_list
from talkbridge.config import values
from talkbridge.config.rules import WEBHOOK_NEEDS
from talkbridge.config.sections import Config

_SCALAR = {"type": ["string", "number", "boolean"]}
_GROUP = {"type": "object", "properties": {"group": _SCALAR}, "additionalProperties": False}

# What each validator takes, given the schema of what it returns.
_INPUTS: dict[Callable[..., Any], Callable[[JsonSchemaValue], JsonSchemaValue]] = {
    as_list: lambda inner: {"anyOf": [inner, _SCALAR]},
    fields.as_mapping: lambda inner: {"anyOf": [inner, {"type": "null"}]},
    fields.as_filled: lambda inner: inner,
    as_people: lambda _: {
        "anyOf": [{"type": "array", "items": {"anyOf": [_SCALAR, _GROUP]}}, _SCALAR, _GROUP]
    },
    fields.as_seconds: lambda inner: inner | _or_text(inner, fields.DURATION),
    values.as_address: lambda _: {"type": ["string", "integer"], "pattern": f"^{values.ADDRESS}$"},
    values.by_folder: lambda inner: inner,
}


def config_schema() -> dict[str, Any]:
    """The schema. It has the rules within each section; only the loader checks those between sections."""
    schema = Config.model_json_schema(schema_generator=_EditorSchema)
    sections = schema["$defs"]
    sections["RoomConfig"]["oneOf"] = [{"required": ["token"]}, {"required": ["match"]}]
    sections["WebhookConfig"]["allOf"] = [
        {
            "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
            "then": {"required": list(needs), "properties": {"user": "user" in needs}},
        }
        for kind, needs in WEBHOOK_NEEDS.items()
    ]
    for section in (schema, *sections.values()):
        del section["title"]
        for key in section["properties"].values():
            key["description"] = f"{key['description'][0].upper()}{key['description'][1:]}."
            if key.get("format") == "password":
                key |= _SCALAR
            if key.get("default") in (None, {}):
                key.pop("default", None)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the one that every editor reads
        "title": "talkbridge.yaml",
        "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
        **schema,
    }


def _or_text(schema: JsonSchemaValue, pattern: str) -> JsonSchemaValue:
    return {"type": [schema["type"], "string"], "pattern": f"^({pattern})$"}


class _EditorSchema(GenerateJsonSchema):
    """Generates a schema of the values as people write them, before our validators convert them."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | _SCALAR

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        number = super().int_schema(schema)
        return number | _or_text(number, r"\d+")

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        mapping = super().dict_schema(schema)
        if schema["keys_schema"].get("function", {}).get("function") is fields.as_name:
            mapping["propertyNames"] = {"pattern": f"^{fields.NAME}$"}
        return mapping

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """Allow no null: an optional key must be left out, not left blank."""
        return self.generate_inner(schema["schema"])

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        return _INPUTS[schema["function"]["function"]](self.generate_inner(schema["schema"]))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        return f"{dft.host}:{dft.port}" if isinstance(dft, values.Address) else super().encode_default(dft)
