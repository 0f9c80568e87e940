import os

import pytest
from hypothesis import HealthCheck, settings

from talkbridge._simulator.nextcloud import Nextcloud
from talkbridge.common.logs import configure_logs
from talkbridge.store.keys import SCOPES
from talkbridge.testing import MovableClock, Phone
from tests.support.ops import Gate, Ops
from tests.support.stage import Stage, create_people, simulated
from tests.support.team import Team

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
def phone_of(sim):
    sim.config["api"] = {"listen": "127.0.0.1:0"}

    def phone_of(person):
        with sim.store() as store:
            key = store.keys.create(person.id, person.id, SCOPES)
        return sim.enter_context(Phone(sim.bridge.bridge.api.url, key, now=sim.clock.now))

    return phone_of


@pytest.fixture
def team(stage):
    """A stage in chat style, on a real server if the environment names one."""
    return Team(stage)


@pytest.fixture
def sim_team(sim):
    return Team(sim)


@pytest.fixture
def ops():
    return Ops()


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def anyio_backend():
    return "asyncio"
