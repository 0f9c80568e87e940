"""Ready-made agents. Each is imported when it is asked for, so that no worker loads another's libraries."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from talkbridge.agents.commands.agent import runbooks
    from talkbridge.agents.completions import openai

__all__ = ["openai", "runbooks"]

_MODULES = {"openai": ".completions", "runbooks": ".commands.agent"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
