"""Helpers for reading settings and explaining mistakes in them, for the config and for agents' options."""

import difflib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

Key: TypeAlias = tuple[str | int, ...]
"""The path to a setting, such as `("agents", "ops", "users")`."""

BLANK = ("", "~", "null")

_SHAPES = {
    "model_type": "needs keys indented under it, each written `key: value`",
    "dict_type": "needs keys indented under it, each written `key: value`",
    "tuple_type": "needs a list, as in [a, b]",
    "string_type": "needs one value, not a list or more keys",
    "string_too_short": "is empty",
    "too_short": "is empty",
}


def as_list(value: Any) -> Any:
    """Read `a` or `a, b` as a list."""
    if not isinstance(value, str):
        return value
    if value in BLANK:
        raise ValueError("is empty: give a list such as [a, b], or [] for none")
    if value.startswith("["):
        raise ValueError("is a list in quotes or in a variable: write a, b with no brackets")
    return [item.strip() for item in value.split(",") if item.strip()]


def anchored(folder: Path, path: Path) -> Path:
    """The path with `~` expanded and, if it is relative, taken from `folder` (the config's folder)."""
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path's would raise)


def secret_in(path: Path) -> str:
    """The text of a secret file, without surrounding space. Raises `ValueError` with the reason."""
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        # The path is not shown: a secret pasted into the wrong key would be printed.
        raise ValueError(f"cannot read the file that it names: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """A hint for a misspelt name: the closest known name, or else all of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return f"did you mean `{close[0]}`?"
    return f"choose from {', '.join(names)}" if names else "there are none"


def problems_in(error: ValidationError, model: type[BaseModel]) -> Iterator[tuple[Key, str]]:
    """Each of pydantic's errors as a key and a plain description that quotes no value."""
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
