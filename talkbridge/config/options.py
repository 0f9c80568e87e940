"""Fills an agent's options model, by the same rules as the rest of the config."""

from collections.abc import Collection, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from talkbridge.config.file import beside, read_secret
from talkbridge.config.sections import Config
from talkbridge.settings import Key, as_list


def load_options(config: Config, name: str, model: type[BaseModel] | None) -> BaseModel | None:
    key, given = ("agents", name, "options"), config.agents[name].options
    if not model:
        if given:
            raise config.error(key, "this agent takes no options: remove them, or give Agent(options=...)")
        return None
    options = _prepare(config, key, given, model)
    try:
        return model.model_validate(options, extra=model.model_config.get("extra") or "forbid")
    except ValidationError as error:
        raise config._source.explain(error, model, key) from None
    except Exception as error:  # a validator's own; its text could hold a secret
        raise config.error(key, f"the agent's options model raised {type(error).__name__}") from None


def _prepare(config: Config, key: Key, value: Any, annotation: Any) -> Any:
    """Anchor relative paths, take one value for a list, and read `<name>_file`, wherever the type says."""
    kind = get_origin(annotation) or annotation
    inner = [argument for argument in get_args(annotation) if argument not in (NoneType, Ellipsis)]
    if kind is Annotated or (kind in (Union, UnionType) and len(inner) == 1):
        return _prepare(config, key, value, inner[0])
    if not isinstance(kind, type):
        return value
    if issubclass(kind, Path) and isinstance(value, str | Path) and value:
        return beside(config, Path(value))
    if issubclass(kind, BaseModel) and isinstance(value, dict):
        return _prepare_fields(config, key, value, kind)
    if issubclass(kind, Mapping) and isinstance(value, dict) and inner:
        return {name: _prepare(config, (*key, name), item, inner[-1]) for name, item in value.items()}
    if issubclass(kind, Collection) and len(inner) == 1 and isinstance(value, str | list):
        try:
            items = as_list(value)
        except ValueError as error:
            raise config.error(key, str(error)) from None
        return [_prepare(config, key, item, inner[0]) for item in items]
    return value


def _prepare_fields(
    config: Config, key: Key, given: dict[str, Any], model: type[BaseModel]
) -> dict[str, Any]:
    fields, prepared = model.model_fields, {}
    for name, value in given.items():
        stem = name.removesuffix("_file")
        if name in fields:
            prepared[name] = _prepare(config, (*key, name), value, fields[name].annotation)
        elif stem not in fields:
            prepared[name] = value
        elif stem not in given:
            prepared[stem] = read_secret(config, (*key, name), Path(str(value)))
    return prepared
