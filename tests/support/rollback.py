"""Puts a harness's store back to an older copy."""

import shutil
from contextlib import contextmanager

from talkbridge.store.folder import DATABASE


@contextmanager
def forgotten(harness):
    """What happens inside is lost to the store, and the bridge is started again."""
    copy, state = harness.folder / "copy.db", harness.folder / "state"
    with harness.store() as store:
        store.database.run("VACUUM INTO ?", str(copy))
    yield
    harness.bridge.kill()
    for file in state.glob(f"{DATABASE}*"):
        file.unlink()
    shutil.move(copy, state / DATABASE)
    harness.restart()
