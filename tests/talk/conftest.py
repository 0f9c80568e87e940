import pytest

from tests.ops import Ops


@pytest.fixture
def ops():
    return Ops()
