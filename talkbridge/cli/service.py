"""The systemd service: where its files go, its unit, and what systemd hands it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import resources
from pathlib import Path

from talkbridge.cli.terminal import fail

USER = "talkbridge"
FOLDER = Path("/etc/talkbridge")
CONFIG = "talkbridge.yaml"
PASSWORD = "app-password"
STATE = Path("/var/lib/talkbridge")
UNIT = Path("/etc/systemd/system/talkbridge.service")
CREDENTIALS = Path("/run/credentials/talkbridge.service")
RUNTIME_UNITS = Path("/run/systemd/system")  # it exists only while systemd runs the machine

_USUAL_PROGRAM = "/opt/talkbridge/bin/talkbridge"
_UNFIT = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # closed to other users, or emptied


def unit() -> None:
    """Print the systemd unit for this installation."""
    print(unit_text(), end="")


def unit_text() -> str:
    path = str(program())
    if not re.fullmatch(r"[\w/.+@-]+", path):
        fail(f"{path} has characters that a unit would misread: install talkbridge in /opt/talkbridge")
    return template("talkbridge.service").replace(_USUAL_PROGRAM, path)


def template(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text("utf-8")


def check_installable() -> None:
    if os.geteuid() != 0:
        fail(f"--service writes to {FOLDER} and {UNIT.parent}: run it with sudo")
    if not shutil.which("systemd-sysusers"):
        fail("--service needs systemd, and systemd-sysusers was not found: leave the flag out")
    for part in (program(), Path(sys.executable).resolve(), Path(__file__).resolve()):
        if any(part.is_relative_to(place) for place in _UNFIT):
            fail(
                f"the service cannot rely on {part}: "
                "install talkbridge with the system's Python, in a venv at /opt/talkbridge"
            )
    if not _runs_unprivileged():
        fail(f"only root can run {program()}: open it to others with `chmod -R go+rX {sys.prefix}`")


def create_user_and_state() -> None:
    """Create the service's user and state folder, so that admin commands know whose the state is."""
    subprocess.run(["systemd-sysusers", "--inline", f"u {USER} - talkbridge {STATE}"], check=True)
    if not STATE.exists():
        STATE.mkdir(mode=0o700)
        shutil.chown(STATE, USER, USER)


def runs(config: Path) -> bool:
    """Whether this is the installed service's config. No other may be given the service's secrets."""
    installed = UNIT.exists() and RUNTIME_UNITS.is_dir()
    return installed and os.path.realpath(config) == os.path.realpath(FOLDER / CONFIG)


def program() -> Path:
    return Path(sysconfig.get_path("scripts"), "talkbridge")


def _runs_unprivileged() -> bool:
    try:
        trial = subprocess.run(
            [program(), "--version"], user="nobody", group=65534, extra_groups=[], capture_output=True
        )
    except OSError:
        return False
    return trial.returncode == 0
