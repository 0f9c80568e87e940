"""The config file: its keys, and how it is read."""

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
    "NextcloudConfig",
    "RoomConfig",
    "ScheduleConfig",
    "WebhookConfig",
    "find_config",
    "load_config",
]
