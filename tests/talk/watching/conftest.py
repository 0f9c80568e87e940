import pytest

from tests.support.ops import Ops
from tests.talk.watching.watched import SECRET


@pytest.fixture
def ops():
    return Ops()


@pytest.fixture
def sim(sim):
    sim.simulator.settings.poll_cache = True
    return sim


@pytest.fixture
def wakeable(sim):
    sim.config["nextcloud"]["wake_secret"] = SECRET
    sim.config["api"] = {"listen": "127.0.0.1:0"}
    return sim
