import os

import pytest
from hypothesis import HealthCheck, settings

from talkbridge._simulator.nextcloud import Nextcloud
from talkbridge.logs import configure_logs
from talkbridge.testing import MovableClock
from tests.stage import Stage, create_people, simulated

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _logs():
    """For each test anew, because logs are bound to a stream that pytest replaces."""
    configure_logs()


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
def sim(clock, tmp_path):
    """A stage that is always on the simulator, for what a real server cannot be made to do."""
    with simulated(clock, tmp_path, now=clock.now) as stage:
        yield stage


@pytest.fixture
def stage(request, clock, tmp_path):
    """A stage on the real Nextcloud that the environment names, or else on the simulator."""
    if not (url := os.environ.get("TALKBRIDGE_TEST_URL")):
        yield request.getfixturevalue("sim")
        return
    admin = os.environ["TALKBRIDGE_TEST_ADMIN"], os.environ["TALKBRIDGE_TEST_PASSWORD"]
    with (
        Nextcloud(url, *admin) as nextcloud,
        Stage(nextcloud, create_people(nextcloud), clock, tmp_path) as stage,
    ):
        yield stage


@pytest.fixture
def anyio_backend():
    return "asyncio"
