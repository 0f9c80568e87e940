"""Fills an agent's options model, by the same rules as the rest of the config."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr, ValidationError

from talkbridge.common.fields import SecretFile
from talkbridge.common.settings import Key, anchored, as_list, problems_in, secret_in
from talkbridge.worker.protocol import Load

_OPTIONS = ("options",)


class Misconfigured(Exception):
    """A mistake in the agent's section of the config.

    Each problem has its key, relative to that section. The runner adds the file and the line.
    """

    def __init__(self, *problems: tuple[Key, str]) -> None:
        self.problems = list(problems)


class PlainFilesNeeded(Exception):
    """The bridge has hidden these files as secrets, but the options model takes their paths."""

    def __init__(self, names: list[str]) -> None:
        self.names = names


def fill_options(model: type[BaseModel] | None, load: Load) -> BaseModel | None:
    """The agent's options as an instance of its model, or None if it has no model.

    Raises `Misconfigured` or, in a confined worker, `PlainFilesNeeded`.
    """
    if not model:
        if load.options:
            problem = "this agent takes no options: remove them, or give Agent(options=...)"
            raise Misconfigured((_OPTIONS, problem))
        return None
    preparer = _OptionsPreparer(load)
    options = preparer.prepare(_OPTIONS, load.options, model)
    if load.policy and (plain := [name for name in preparer.untaken if load.secrets[name].is_hidden]):
        raise PlainFilesNeeded(plain)
    try:
        return model.model_validate(options, extra=model.model_config.get("extra") or "forbid")
    except ValidationError as error:
        problems = (((*_OPTIONS, *key), problem) for key, problem in problems_in(error, model))
        raise Misconfigured(*problems) from None
    except (Exception, SystemExit) as error:  # a validator's own; its text could hold a secret
        raise Misconfigured((_OPTIONS, f"the agent's options model raised {type(error).__name__}")) from None


class _OptionsPreparer:
    """Anchors relative paths, takes one value for a list, and fills in secrets, wherever the type says."""

    def __init__(self, load: Load) -> None:
        self._load = load
        self.untaken = set(load.secrets)
        """The files that no field has taken as a secret."""

    def prepare(self, key: Key, value: Any, annotation: Any) -> Any:
        """The value at this key, ready to be validated against its annotation."""
        kind = get_origin(annotation) or annotation
        inner = [argument for argument in get_args(annotation) if argument not in (NoneType, Ellipsis)]
        if kind is Annotated or (kind in (Union, UnionType) and len(inner) == 1):
            return self.prepare(key, value, inner[0])
        if not isinstance(kind, type):
            return value
        if issubclass(kind, Path) and isinstance(value, str | Path) and value:
            return self._anchored(value)
        if kind is SecretFile:
            return SecretFile(value=SecretStr(self._secret(key, value)), path=self._anchored(value))
        if issubclass(kind, BaseModel) and isinstance(value, dict):
            return self._prepare_fields(key, value, kind)
        if issubclass(kind, Mapping) and isinstance(value, dict) and inner:
            return {name: self.prepare((*key, name), item, inner[-1]) for name, item in value.items()}
        if issubclass(kind, Collection) and len(inner) == 1 and isinstance(value, str | list):
            try:
                items = as_list(value)
            except ValueError as error:
                raise Misconfigured((key, str(error))) from None
            return [self.prepare(key, item, inner[0]) for item in items]
        return value

    def _prepare_fields(self, key: Key, given: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
        fields, prepared = model.model_fields, {}
        for name, value in given.items():
            stem = name.removesuffix("_file")
            if name in fields:
                prepared[name] = self.prepare((*key, name), value, fields[name].annotation)
            elif stem not in fields:
                prepared[name] = value
            elif stem in given:  # the value counts, and the file is a secret all the same
                self.untaken.discard(str(value))
            else:
                prepared[stem] = self._secret((*key, name), value)
        return prepared

    def _secret(self, key: Key, file: object) -> str:
        secret = self._load.secrets.get(str(file))
        if not secret or secret.problem:
            raise Misconfigured((key, secret.problem if secret else "needs the path of one file"))
        self.untaken.discard(str(file))
        try:
            return secret_in(Path(secret.own_path)) if secret.own_path else secret.value
        except ValueError as error:
            raise Misconfigured((key, str(error))) from None

    def _anchored(self, path: str | Path) -> Path:
        """The path made absolute. `~` means the bridge's home, since a confined worker has another."""
        from_home = re.sub(r"^~(?=/|$)", lambda _: self._load.home, str(path))
        return anchored(Path(self._load.config_folder), Path(from_home))
