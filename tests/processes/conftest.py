import errno

import pytest

from talkbridge.processes import confinement, kernel, landlock


@pytest.fixture
def hold_kernel_to(monkeypatch):
    """Use no more of Landlock than this version has. The kernel then lets through what such a one would."""

    def hold(version):
        def held():
            if not version:
                raise OSError(errno.ENOSYS, "no Landlock")
            return version

        if version and confinement.support().landlock < version:
            pytest.skip(f"this machine lacks version {version} of Landlock")
        monkeypatch.setattr(landlock, "version", held)
        monkeypatch.setattr(kernel, "hide_own_memory", lambda: None)  # it would last, in pytest's own process
        confinement.support.cache_clear()

    yield hold
    confinement.support.cache_clear()
