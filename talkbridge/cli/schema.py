"""`talkbridge schema`: prints the config's JSON Schema."""

import json

from talkbridge.config.schema import config_schema

FILE = "talkbridge.schema.json"


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    print(schema_text(), end="")


def schema_text() -> str:
    return json.dumps(config_schema(), indent=2) + "\n"
