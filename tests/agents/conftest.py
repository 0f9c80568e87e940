import os
import sys
from pathlib import Path

import pytest

SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >> calls
case "$2" in
list-units) cat failed ;;
restart) if [ -e broken ]; then echo "Access denied" >&2; exit 1; fi; : > failed ;;
is-active) [ ! -s failed ] ;;
esac
"""


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    """The folder of a stand-in systemctl. It lists `failed`, records `calls`, and obeys `broken`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "systemctl").write_text(SYSTEMCTL)
    (folder / "systemctl").chmod(0o755)
    (folder / "failed").touch()
    (folder / "calls").touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder. What a test imports from it is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for file in Path(tmp_path).glob("*.py"):
        sys.modules.pop(file.stem, None)
