"""A model behind any OpenAI-compatible endpoint, with the tools that its options name."""

from talkbridge.agents.completions.options import ModelAgentOptions
from talkbridge.sdk.agent import Agent, AgentFactory, AgentSettings

__all__ = ["openai"]


def _build(options: ModelAgentOptions, settings: AgentSettings | None = None) -> Agent:
    from talkbridge.agents.completions.assistant import Assistant

    return Assistant(options, settings or AgentSettings()).agent()


openai = AgentFactory(ModelAgentOptions, _build)
