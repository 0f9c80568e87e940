"""The config file: its keys, how it is read, and the agents that it names."""

from talkbridge.config.agents import LoadedAgent, load_agents
from talkbridge.config.errors import ConfigError
from talkbridge.config.file import find_config, load_config
from talkbridge.config.sections import (
    AgentConfig,
    ApiConfig,
    Config,
    NextcloudConfig,
    RoomConfig,
    ScheduleConfig,
    WebhookConfig,
)

__all__ = [
    "AgentConfig",
    "ApiConfig",
    "Config",
    "ConfigError",
    "LoadedAgent",
    "NextcloudConfig",
    "RoomConfig",
    "ScheduleConfig",
    "WebhookConfig",
    "find_config",
    "load_agents",
    "load_config",
]
