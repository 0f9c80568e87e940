"""Commands written in YAML: the runbooks agent, and the same commands as a model's tools."""

from talkbridge.agents.commands.arguments import BadValue
from talkbridge.agents.commands.options import CommandOptions, Commands
from talkbridge.agents.commands.results import output_of
from talkbridge.agents.commands.runbook import Runbook

__all__ = ["BadValue", "CommandOptions", "Commands", "Runbook", "output_of"]
