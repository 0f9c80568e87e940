import pytest

from tests.support.harness import simulated
from tests.talk.watching.steps import SECRET


@pytest.fixture
def harness(clock, tmp_path):
    """Here it is always on the simulator, which has the cache that a real server has for polls."""
    with simulated(clock, tmp_path, now=clock.now) as harness:
        harness.simulator.settings.poll_cache = True
        yield harness


@pytest.fixture
def wakeable(harness):
    """The harness, with an endpoint at which Talk's webhook bot can wake the bridge."""
    harness.config["nextcloud"]["wake_secret"] = SECRET
    harness.serve_api()
    return harness
