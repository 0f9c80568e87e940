"""Fills an agent's options model, by the same rules as the rest of the config."""

from collections.abc import Collection, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from talkbridge.settings import Key, anchored, as_list, problems_in, secret_in

_OPTIONS = ("options",)


class Misconfigured(Exception):
    """Each problem has its key, relative to the agent's section. The runner adds the file and the line."""

    def __init__(self, *problems: tuple[Key, str]) -> None:
        self.problems = list(problems)


def fill_options(model: type[BaseModel] | None, given: dict[str, Any], folder: Path) -> BaseModel | None:
    if not model:
        if given:
            problem = "this agent takes no options: remove them, or give Agent(options=...)"
            raise Misconfigured((_OPTIONS, problem))
        return None
    options = _prepare(folder, _OPTIONS, given, model)
    try:
        return model.model_validate(options, extra=model.model_config.get("extra") or "forbid")
    except ValidationError as error:
        problems = (((*_OPTIONS, *key), problem) for key, problem in problems_in(error, model))
        raise Misconfigured(*problems) from None
    except (Exception, SystemExit) as error:  # a validator's own; its text could hold a secret
        raise Misconfigured((_OPTIONS, f"the agent's options model raised {type(error).__name__}")) from None


def _prepare(folder: Path, key: Key, value: Any, annotation: Any) -> Any:
    """Anchor relative paths, take one value for a list, and read `<name>_file`, wherever the type says."""
    kind = get_origin(annotation) or annotation
    inner = [argument for argument in get_args(annotation) if argument not in (NoneType, Ellipsis)]
    if kind is Annotated or (kind in (Union, UnionType) and len(inner) == 1):
        return _prepare(folder, key, value, inner[0])
    if not isinstance(kind, type):
        return value
    if issubclass(kind, Path) and isinstance(value, str | Path) and value:
        return anchored(folder, Path(value))
    if issubclass(kind, BaseModel) and isinstance(value, dict):
        return _prepare_fields(folder, key, value, kind)
    if issubclass(kind, Mapping) and isinstance(value, dict) and inner:
        return {name: _prepare(folder, (*key, name), item, inner[-1]) for name, item in value.items()}
    if issubclass(kind, Collection) and len(inner) == 1 and isinstance(value, str | list):
        try:
            items = as_list(value)
        except ValueError as error:
            raise Misconfigured((key, str(error))) from None
        return [_prepare(folder, key, item, inner[0]) for item in items]
    return value


def _prepare_fields(folder: Path, key: Key, given: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    fields, prepared = model.model_fields, {}
    for name, value in given.items():
        stem = name.removesuffix("_file")
        if name in fields:
            prepared[name] = _prepare(folder, (*key, name), value, fields[name].annotation)
        elif stem not in fields:
            prepared[name] = value
        elif stem not in given:
            try:
                prepared[stem] = secret_in(anchored(folder, Path(str(value))))
            except ValueError as error:
                raise Misconfigured(((*key, name), str(error))) from None
    return prepared
