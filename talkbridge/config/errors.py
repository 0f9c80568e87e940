"""Config errors name the file, the line, the key and the fix. They never quote a secret."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from talkbridge.common.settings import Key, problems_in
from talkbridge.config.parsing import line_of


class ConfigError(Exception):
    """The config cannot be used. The message has one line for each problem, ready to print."""


@dataclass(frozen=True)
class ConfigSource:
    """The config file's path and content, kept so that an error can give a key's line."""

    path: Path
    content: bytes = field(repr=False)

    def describe(self, key: Key, problem: str) -> str:
        """One line of an error: the file and line (or the variable), the key, and the problem."""
        name = ".".join(str(part) for part in key if part != "[key]")
        variable = f"TALKBRIDGE_{name.replace('.', '__').upper()}"
        place = f"${variable}" if os.environ.get(variable) else f"{self.path}:{line_of(self.content, key)}"
        return f"{place}: {name}: {problem}"

    def explain(self, error: ValidationError, model: type[BaseModel], under: Key = ()) -> ConfigError:
        """Turn pydantic's errors for the section at `under` into a `ConfigError`."""
        problems = (self.describe((*under, *key), problem) for key, problem in problems_in(error, model))
        return ConfigError("\n".join(problems))
