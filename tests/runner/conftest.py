import pytest

from tests.runner.bench import Bench


@pytest.fixture
def bench(clock, tmp_path):
    return Bench(clock, tmp_path)
