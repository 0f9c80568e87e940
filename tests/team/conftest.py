import pytest

from tests.ops import Gate, Ops
from tests.team.team import Team


@pytest.fixture
def ops():
    return Ops()


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def team(stage):
    """On a real server, if the environment names one."""
    return Team(stage)


@pytest.fixture
def sim_team(sim):
    return Team(sim)
