"""A model behind any OpenAI-compatible endpoint, with the tools that its options name."""

from talkbridge.agents.completions.options import Options
from talkbridge.sdk.agent import Agent, AgentFactory

__all__ = ["Options", "openai"]


def _build(options: Options) -> Agent:
    from talkbridge.agents.completions.assistant import Assistant

    return Assistant(options).agent()


openai = AgentFactory(Options, _build)
