"""Config errors name the file, the line, the key and the fix. They never quote a secret."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from talkbridge.common.settings import Key, problems_in
from talkbridge.config.document import line_of


class ConfigError(Exception):
    """One line for each problem, ready to print."""


@dataclass(frozen=True)
class ConfigSource:
    """The file as it was read, to find a key's line."""

    path: Path
    content: bytes = field(repr=False)

    def describe(self, key: Key, problem: str) -> str:
        name = ".".join(str(part) for part in key if part != "[key]")
        variable = f"TALKBRIDGE_{name.replace('.', '__').upper()}"
        place = f"${variable}" if os.environ.get(variable) else f"{self.path}:{line_of(self.content, key)}"
        return f"{place}: {name}: {problem}"

    def explain(self, error: ValidationError, model: type[BaseModel], under: Key = ()) -> ConfigError:
        problems = (self.describe((*under, *key), problem) for key, problem in problems_in(error, model))
        return ConfigError("\n".join(problems))
