import pytest

from tests.alerts.steps import accept_alerts
from tests.support.harness import simulated


@pytest.fixture
def harness(clock, tmp_path):
    """Here it is always on the simulator, and its room takes alerts."""
    with simulated(clock, tmp_path, now=clock.now) as harness:
        accept_alerts(harness)
        yield harness
