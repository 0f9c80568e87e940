import os
import secrets

import pytest

from tests.support.doubles.replay import replaying
from tests.support.simulator import TalkSimulator
from tests.support.simulator.nextcloud import Nextcloud


class Clock:
    def __init__(self):
        self.time = 1_800_000_000

    def __call__(self):
        return self.time


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def simulator(clock):
    with TalkSimulator(now=clock) as simulator:
        yield simulator


@pytest.fixture
def replay(request, clock):
    """The capture whose number is in the test's name."""
    with replaying(request.node.name.split("_")[1], clock) as replay:
        yield replay


@pytest.fixture(scope="module")
def server():
    """The real Nextcloud that the environment names, or else a simulator."""
    if url := os.environ.get("TALKBRIDGE_TEST_URL"):
        admin, password = os.environ["TALKBRIDGE_TEST_ADMIN"], os.environ["TALKBRIDGE_TEST_PASSWORD"]
        with Nextcloud(url, admin, password) as server:
            yield server
    else:
        with TalkSimulator() as simulator, Nextcloud(simulator.url, *simulator.admin) as server:
            yield server


@pytest.fixture(scope="module")
def dana(server):
    return server.create_user(f"dana-{secrets.token_hex(4)}")


@pytest.fixture(scope="module")
def bot(server):
    return server.create_user(f"bot-{secrets.token_hex(4)}")


@pytest.fixture
def room(dana, bot):
    return dana.create_room("ops", bot)
