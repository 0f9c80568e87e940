"""Imports the agents that the config names."""

import importlib
import re
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from talkbridge.agent import Agent
from talkbridge.config.options import load_options
from talkbridge.config.sections import Config
from talkbridge.settings import suggest


@dataclass(frozen=True)
class LoadedAgent:
    agent: Agent
    options: BaseModel | None


def load_agents(config: Config, given: Mapping[str, object] | None = None) -> dict[str, LoadedAgent]:
    """Load every agent. One that is `given` by name is used in place of its `handler`."""
    return {name: load_agent(config, name, (given or {}).get(name)) for name in config.agents}


def load_agent(config: Config, name: str, given: object = None) -> LoadedAgent:
    settings = config.agents[name]
    try:
        found = given or import_handler(settings.handler, config.path.absolute().parent)
        agent = found if isinstance(found, Agent) else Agent(found)  # type: ignore[arg-type]
    except (LookupError, TypeError) as error:
        raise config.error(("agents", name, "handler"), str(error)) from None
    if agent.actions and settings.approvers is None:
        raise config.error(
            ("agents", name, "approvers"),
            "is missing, and this agent has actions: list who may approve them, or write [] for nobody",
        )
    return LoadedAgent(agent, load_options(config, name, agent.options))


def import_handler(handler: str, folder: Path) -> object:
    """Import `module:name`, looking in the folder first. Raises LookupError with the reason."""
    match = re.fullmatch(r"([\w.]+?)(?:\.py)?:(\w+)", handler)
    if not match:
        raise LookupError("write module:name, as in my_agents:ops for `ops` in my_agents.py")
    module_name, name = match.groups()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()  # the file may be newer than this process
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise LookupError(_import_problem(module_name, folder, error)) from None
    own_file = folder / f"{module_name}.py"
    if own_file.exists() and not own_file.samefile(getattr(module, "__file__", None) or folder):
        raise LookupError(f"another module is already called {module_name}: rename {own_file}")
    if not hasattr(module, name):
        public = (known for known in vars(module) if not known.startswith("_"))
        raise LookupError(f"{module.__file__ or module_name} has no `{name}`; {suggest(name, public)}")
    return getattr(module, name)


def _import_problem(module: str, folder: Path, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        return f"no module {module}: put {module.replace('.', '/')}.py in {folder}, or install it"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"importing {module} failed{place}: {type(error).__name__}: {error}"
