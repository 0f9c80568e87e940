"""Ready-made agents. The pydantic-ai adapter needs an extra, so it is not imported here."""

from talkbridge.agents.commands.agent import runbooks
from talkbridge.agents.completions import openai

__all__ = ["openai", "runbooks"]
