import sys
from pathlib import Path

import pytest

from tests.support.doubles.endpoint import Endpoint


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


class Shop:
    """The folder of the server in shop.py."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, str(Path(__file__).with_name("shop.py")), str(folder)]
        (folder / "calls").touch()

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def become(self, variant):
        (self.folder / "variant").write_text(variant)

    def options(self, endpoint, **settings):
        return endpoint.options | {"mcp": {"shop": {"command": self.command, **settings}}}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    for wait in ("LIST_WAIT", "FIRST_LIST_WAIT", "CHECKUP_WAIT"):  # the machine may be busy
        monkeypatch.setattr(f"talkbridge.agents.mcp.tools.{wait}", 60)
    monkeypatch.setattr("talkbridge.agents.mcp.connection.LATE_AFTER", 60)
    return Shop(tmp_path)
