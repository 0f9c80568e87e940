"""Loads a config's agents in this process, as their workers would."""

import anyio

from talkbridge.common.clock import Clock
from talkbridge.runner import Workers
from talkbridge.runner.worker_setup import WorkerSetup
from talkbridge.worker.loading import load_agent


def load_agents(config):
    """Each loaded agent by name. Raises the `ConfigError` that a start would."""

    async def start():
        async with Workers(config, Clock(), None, in_process=True):
            pass

    anyio.run(start)
    return {
        name: load_agent(WorkerSetup(config, name, confined=False).load_message()) for name in config.agents
    }
