import gc
import os
from contextlib import ExitStack

import certifi
import pytest
from hypothesis import HealthCheck, settings

from talkbridge.common.logs import configure_logs
from talkbridge.store.database import Database
from talkbridge.testing import MovableClock
from tests.support.empty_store import copy_or_migrate
from tests.support.harness import Harness, simulated
from tests.support.ops import Gate, Ops
from tests.support.simulator.nextcloud import Nextcloud
from tests.support.workers import WorkerHarness

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector off the imported libraries, which it would walk again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(autouse=True, scope="session")
def _quick_starts(tmp_path_factory):
    """Spare each bridge the migrations and the loading of the system's certificates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "migrate", copy_or_migrate)
        if "TALKBRIDGE_TEST_URL" not in os.environ:
            one = tmp_path_factory.mktemp("trusted") / "one.pem"  # httpx refuses a file with none
            one.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
            patch.setenv("SSL_CERT_FILE", str(one))
        yield


@pytest.fixture(autouse=True)
def _no_syncing(request, monkeypatch):
    """Only a power cut would show whether a write has reached the disk, so only the store's tests wait."""
    if not request.node.nodeid.startswith("tests/store/"):
        run = Database.run

        def run_unsynced(database, sql, *parameters):
            is_syncing = sql.startswith("PRAGMA synchronous =")
            return run(database, "PRAGMA synchronous = OFF" if is_syncing else sql, *parameters)

        monkeypatch.setattr(Database, "run", run_unsynced)
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(autouse=True)
def _logs():
    """For each test anew, because logs are bound to a stream that pytest replaces."""
    configure_logs()


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
def harness(request, clock, tmp_path):
    """The whole bridge, in the setting that the test's marks choose. See tests/support/harness.py."""
    has_mark = request.node.get_closest_marker
    url = os.environ.get("TALKBRIDGE_TEST_URL")
    with ExitStack() as stack:
        if has_mark("no_nextcloud"):
            harness = stack.enter_context(Harness(clock, tmp_path))
        elif has_mark("simulator") or not url:
            harness = stack.enter_context(simulated(clock, tmp_path, now=clock.now))
        else:
            admin = os.environ["TALKBRIDGE_TEST_ADMIN"], os.environ["TALKBRIDGE_TEST_PASSWORD"]
            nextcloud = stack.enter_context(Nextcloud(url, *admin))
            harness = stack.enter_context(Harness(clock, tmp_path, nextcloud))
        if has_mark("chat_style"):
            harness.use_chat_style()
        yield harness


@pytest.fixture
def worker(clock, tmp_path):
    """An agent's worker with no bridge around it. See tests/support/workers.py."""
    return WorkerHarness(clock, tmp_path.resolve())


@pytest.fixture
def phone_of(harness):
    """Turns the API on. `phone_of(person)` is then a phone whose key has that person's name."""
    harness.serve_api()
    return lambda person: harness.phone(person.id, key_name=person.id)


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
