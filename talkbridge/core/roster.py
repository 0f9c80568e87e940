"""The config and agents in force."""

from dataclasses import dataclass

from talkbridge.config import Config, LoadedAgent


@dataclass
class Roster:
    """A reload replaces both fields, so read them at each use and keep neither."""

    config: Config
    agents: dict[str, LoadedAgent]
