"""Loads a config's agents in this process, as their workers would."""

import anyio

from talkbridge.clock import Clock
from talkbridge.runner import Workers
from talkbridge.worker.loading import load_agent
from talkbridge.worker.messages import Load


def load_agents(config):
    """Each loaded agent by name. Raises the `ConfigError` that a start would."""

    async def start():
        async with Workers(config, Clock(), None, in_process=True):
            pass

    anyio.run(start)
    folder = str(config.path.absolute().parent)
    return {
        name: load_agent(Load(name, settings.handler, folder, settings.options, config.log_level))
        for name, settings in config.agents.items()
    }
