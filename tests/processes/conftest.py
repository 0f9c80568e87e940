import errno
import json
import textwrap
from contextlib import asynccontextmanager

import pytest

from talkbridge.config import load_config
from talkbridge.processes import confinement, kernel, landlock
from talkbridge.runner import Workers
from tests.runner.bench import Bench


@pytest.fixture
def hold_kernel_to(monkeypatch):
    """Use no more of Landlock than this version has. The kernel then lets through what such a one would."""

    def hold(version):
        def held():
            if not version:
                raise OSError(errno.ENOSYS, "no Landlock")
            return version

        if version and confinement.support().landlock < version:
            pytest.skip(f"this machine lacks version {version} of Landlock")
        monkeypatch.setattr(landlock, "version", held)
        monkeypatch.setattr(kernel, "hide_own_memory", lambda: None)  # it would last, in pytest's own process
        confinement.support.cache_clear()

    yield hold
    confinement.support.cache_clear()


class Site(Bench):
    """A bridge's files, laid out as on a server, with real workers."""

    def put(self, name, text="secret"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def configure(self, agents, **keys):
        agents = {name: {"users": ["alice"], **settings} for name, settings in agents.items()}
        config = {"api": {}, "state_dir": str(self.folder / "var/state"), "agents": agents, **keys}
        return load_config(self.put("etc/talkbridge/talkbridge.yaml", json.dumps(config)))

    @asynccontextmanager
    async def running(self, agents, **keys):
        self.workers = Workers(self.configure(agents, **keys), self.clock, self)
        async with self.workers:
            yield self.workers

    async def reply(self, text, agent="ops"):
        return (await self.ask(text, agent)).reply


@pytest.fixture
def site(clock, tmp_path):
    return Site(clock, tmp_path.resolve())
