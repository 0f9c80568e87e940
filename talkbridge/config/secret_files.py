"""Finds the secret files that a config names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from talkbridge.common.settings import anchored


class SecretFiles(NamedTuple):
    """The paths of the secret files that a config names, which confinement hides from agents."""

    of_the_bridge: frozenset[Path]
    of_agents: frozenset[Path]
    """The files named in agents' options. Some may hold no secret, but only the agent's code could tell."""


def find_secret_files(config: BaseModel, options: list[object], folder: Path) -> SecretFiles:
    return SecretFiles(
        frozenset(anchored(folder, path) for path in _section_files(config)),
        frozenset(anchored(folder, Path(name)) for name in option_files(options)),
    )


def option_files(options: object) -> Iterator[str]:
    """The value of each `NAME_file`, and those under each `NAME_files`, as they are written."""
    if isinstance(options, list):
        for item in options:
            yield from option_files(item)
    elif isinstance(options, Mapping):
        for key, value in options.items():
            if str(key).endswith("_file") and isinstance(value, str | Path):
                yield str(value)
            elif str(key).endswith("_files") and isinstance(value, Mapping):
                yield from (str(one) for one in value.values() if isinstance(one, str | Path))
            else:
                yield from option_files(value)


def _section_files(section: object) -> Iterator[Path]:
    """Each `NAME_file` that stands in for a key `NAME`."""
    if isinstance(section, dict):
        for entry in section.values():
            yield from _section_files(entry)
    elif isinstance(section, BaseModel):
        for name, value in section:
            if (
                isinstance(value, Path)
                and name.endswith("_file")
                and hasattr(section, name.removesuffix("_file"))
            ):
                yield value
            else:
                yield from _section_files(value)
