"""Imports the agent that the config names."""

import importlib
import inspect
import re
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from talkbridge.boundary import ActionRule, Traits
from talkbridge.common.settings import suggest
from talkbridge.common.text import one_line
from talkbridge.language import Message
from talkbridge.processes.refusals import explain_error
from talkbridge.sdk.action import Action, approvers_of
from talkbridge.sdk.agent import Agent, AgentFactory, AgentSettings
from talkbridge.worker.options import Misconfigured, fill_options
from talkbridge.worker.protocol import Load


@dataclass(frozen=True)
class LoadedAgent:
    """An imported agent, with its filled options and its own folder."""

    name: str
    agent: Agent
    options: BaseModel | None
    folder: Path

    @property
    def traits(self) -> Traits:
        agent = self.agent
        return Traits(
            description=agent.description
            if isinstance(agent.description, Message)
            else str(agent.description),
            examples=[str(example) for example in agent.examples],
            serial=bool(agent.serial),
            repeatable=bool(agent.repeatable),
            resumes=agent.resume is not None,
            approval_classes=list(
                dict.fromkeys(kind.approval_class for kind in agent.actions if not kind.asker_decides)
            ),
            confirm_phrases=list(dict.fromkeys(one_line(kind.confirm_phrase) for kind in agent.actions)),
            rules=list(dict.fromkeys(_rule_of(kind) for kind in agent.actions if not kind.asker_decides)),
        )


def _rule_of(kind: type[Action]) -> ActionRule:
    name = kind.model_config.get("title") or f"action {kind.__name__}"
    return ActionRule(name, kind.quorum, approvers_of(kind), kind.approve_own)


def load_agent(load: Load, given: object = None) -> LoadedAgent:
    """Import the agent and fill its options. Raises `Misconfigured` or `PlainFilesNeeded`.

    A test may pass the agent itself as `given`, and then nothing is imported.
    """
    folder = Path(load.config_folder)
    try:
        found = _import_handler(load.handler, folder) if given is None else given
        found = found if isinstance(found, Agent | AgentFactory) else Agent(found)  # type: ignore[arg-type]
    except (LookupError, TypeError) as error:
        raise Misconfigured((("handler",), str(error))) from error.__cause__
    options = fill_options(found.options, load)
    agent = found if isinstance(found, Agent) else _build(found, options, load)
    return LoadedAgent(load.agent, agent, options, Path(load.own_folder))


def _build(factory: AgentFactory, options: BaseModel | None, load: Load) -> Agent:
    try:
        takes_settings = "settings" in list(inspect.signature(factory.build).parameters)[1:]
        more = (
            {"settings": AgentSettings(as_asker=load.as_asker, has_documents=load.has_documents)}
            if takes_settings
            else {}
        )
        agent: object = factory.build(options, **more)
    except (Exception, SystemExit) as error:
        problem = f"the agent could not be built from them: {type(error).__name__}: {error}"
        raise Misconfigured((("options",), problem)) from error
    if not isinstance(agent, Agent):
        raise Misconfigured((("handler",), "an AgentFactory's `build` must return an Agent"))
    return agent


def _import_handler(handler: str, folder: Path) -> object:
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
        own_file = folder / f"{module_name}.py"
        shadowed = own_file.exists() and not own_file.samefile(getattr(module, "__file__", None) or folder)
        found = getattr(module, name, None)  # a package may import the agent only now
    except (Exception, SystemExit) as error:
        raise LookupError(_import_problem(module_name, folder, error)) from error
    if shadowed:
        raise LookupError(f"another module is already called {module_name}: rename {own_file}")
    if found is None:
        public = (known for known in dir(module) if not known.startswith("_"))
        raise LookupError(f"{module.__file__ or module_name} has no `{name}`; {suggest(name, public)}")
    return found


def _import_problem(module: str, folder: Path, error: BaseException) -> str:
    """Why the import failed, for the config error: a missing module, or the line that raised."""
    if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        return f"no module {module}: put {module.replace('.', '/')}.py in {folder}, or install it"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"importing {module} failed{place}: {type(error).__name__}: {error} {explain_error(error)}".strip()
