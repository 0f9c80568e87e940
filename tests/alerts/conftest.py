import httpx
import pytest

from tests.alerts.monitored import Monitored


@pytest.fixture
def room(sim):
    with httpx.Client(trust_env=False, timeout=30) as http:
        yield Monitored(sim, http)
