from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.desk import Desk


@pytest.fixture
def desk(clock, tmp_path):
    with Desk(clock, tmp_path) as desk:
        yield desk


@pytest.fixture
def meanwhile():
    """Starts a call on another thread, and returns its future."""
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)
