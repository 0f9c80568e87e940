"""Config errors name the file, the line, the key and the fix. They never quote a secret."""

import difflib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from talkbridge.config.document import line_of

Key: TypeAlias = tuple[str | int, ...]

_SHAPES = {
    "model_type": "needs keys indented under it, each written `key: value`",
    "dict_type": "needs keys indented under it, each written `key: value`",
    "tuple_type": "needs a list, as in [a, b]",
    "string_type": "needs one value, not a list or more keys",
    "string_too_short": "is empty",
    "too_short": "is empty",
}


class ConfigError(Exception):
    """One line for each problem, ready to print."""


@dataclass(frozen=True)
class Source:
    """The file as it was read, to find a key's line."""

    path: Path
    content: bytes = field(repr=False)

    def describe(self, key: Key, problem: str) -> str:
        name = ".".join(str(part) for part in key if part != "[key]")
        variable = f"TALKBRIDGE_{name.replace('.', '__').upper()}"
        place = f"${variable}" if os.environ.get(variable) else f"{self.path}:{line_of(self.content, key)}"
        return f"{place}: {name}: {problem}"

    def explain(self, error: ValidationError, model: type[BaseModel], under: Key = ()) -> ConfigError:
        problems = (self.describe((*under, *key), problem) for key, problem in _problems(error, model))
        return ConfigError("\n".join(problems))


def suggest(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return f"did you mean `{close[0]}`?"
    return f"choose from {', '.join(names)}" if names else "there are none"


def _problems(error: ValidationError, model: type[BaseModel]) -> Iterator[tuple[Key, str]]:
    for item in error.errors(include_input=False):
        key, kind = item["loc"], item["type"]
        fields = _fields_at(model, key[:-1])
        if kind == "extra_forbidden":
            # `app_password:hunter2` in braces is one key, and that key holds the secret.
            name, colon, _ = str(key[-1]).partition(":")
            fix = "put a space after the colon" if colon else suggest(name, fields)
            yield (*key[:-1], name), f"unknown key; {fix}"
        elif kind == "missing":
            wanted = fields[str(key[-1])].description if str(key[-1]) in fields else None
            yield key, f"is missing: add {wanted or 'it'}"
        else:
            yield key, _SHAPES.get(kind) or item["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _fields_at(annotation: Any, key: Key) -> dict[str, FieldInfo]:
    """The fields of the model that validates the mapping at this key."""
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        if not key:
            return annotation.model_fields
        child = annotation.model_fields.get(str(key[0]))
        return _fields_at(child.annotation, key[1:]) if child else {}
    rest = key[1:] if getattr(annotation, "__origin__", None) in (dict, list, tuple) else key
    return next(filter(None, (_fields_at(inner, rest) for inner in get_args(annotation))), {})
