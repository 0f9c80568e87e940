"""A model behind any OpenAI-compatible endpoint, with the tools that its options name."""

from talkbridge.agents.completions.options import ModelAgentOptions
from talkbridge.sdk.agent import Agent, AgentFactory

__all__ = ["openai"]


def _build(options: ModelAgentOptions) -> Agent:
    from talkbridge.agents.completions.assistant import Assistant

    return Assistant(options).agent()


openai = AgentFactory(ModelAgentOptions, _build)
