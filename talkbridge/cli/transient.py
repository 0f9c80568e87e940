"""Runs a command in a transient unit that has the service's user, restrictions and credentials."""

import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from talkbridge.cli import service
from talkbridge.cli.terminal import fail
from talkbridge.sdk.agent import Finding

# These say what the service runs, where it prints and how systemd watches it.
_OF_THE_DAEMON = re.compile(
    r"Exec(Condition|Reload|Start|Stop)|Type|Restart|Watchdog|Standard|NotifyAccess|PIDFile|RemainAfterExit"
    r"|StartLimit|FailureAction"
)
_NOT_STARTED = 200  # from here up, an exit code is systemd's own


def run_as_service(command: str, given: bytes = b"") -> int:
    """Run one of our commands on the service's config, with `given` as its input. Returns its exit code."""
    name = f"talkbridge-trial-{secrets.token_hex(4)}.service"
    settings = _service_settings()
    for key, file in _credentials(settings).items():
        if not file.exists():  # all that systemd would say is "Protocol error"
            fail(f"the service cannot start: {file} is missing, and the unit loads it as {key}")
    settings.append("RuntimeDirectoryPreserve=yes")  # the running service has the same folder
    with _configured(name, settings):
        start = ["systemd-run", "--quiet", "--pipe", "--wait", "--collect", f"--unit={name}"]
        words = [str(service.program()), *command.split(), "--config", str(service.FOLDER / service.CONFIG)]
        code = subprocess.run([*start, *words], input=given).returncode
    if code >= _NOT_STARTED:
        fail(f"systemd cannot start a process with the service's settings: see `journalctl -u {name}`")
    return code


def pending_changes() -> Iterator[Finding]:
    """For `doctor`: where the service is behind this installation, or behind its secrets on disk."""
    if service.UNIT.read_text("utf-8") != service.unit_text():
        yield Finding(
            "note",
            f"{service.UNIT} is not this version's. Move your own changes to `systemctl edit talkbridge`, "
            f"and run: talkbridge unit > {service.UNIT} && systemctl daemon-reload",
        )
    for key, file in _credentials(_service_settings()).items():
        in_use = service.CREDENTIALS / key
        if in_use.is_file() and file.is_file() and in_use.read_bytes() != file.read_bytes():
            yield Finding("note", f"the service started before {file} changed: restart it to use the new one")


def _service_settings() -> list[str]:
    """The lines under [Service], in the unit and then in its drop-ins."""
    if os.geteuid() != 0:
        fail("this is the service's config, and only root can try it as the service would: use sudo")
    shown = subprocess.run(["systemctl", "cat", service.UNIT.name], capture_output=True, text=True)
    if shown.returncode:
        fail(f"cannot read {service.UNIT.name}: {shown.stderr.strip()}")
    uncommented = re.sub(r"(?m)^[ \t]*[#;].*\n", "", shown.stdout)
    section, settings = "", []
    for line in map(str.strip, uncommented.replace("\\\n", " ").splitlines()):
        if line.startswith("["):
            section = line
        elif line and section == "[Service]" and not _OF_THE_DAEMON.match(line):
            settings.append(line)
    if not any(re.match("(Dynamic)?User *=", line) for line in settings):  # the command would run as root
        fail(f"{service.UNIT.name} is masked or names no user: write it again with `talkbridge unit`")
    return settings


def _credentials(settings: list[str]) -> dict[str, Path]:
    """The files that the unit loads by their full paths, by the credential's name."""
    files: dict[str, Path] = {}
    for line in settings:
        if re.fullmatch(r"LoadCredential *=", line):
            files.clear()
        elif match := re.fullmatch(r"LoadCredential *= *([^:]+):(/[^%]*)", line):
            files[match[1]] = Path(match[2])
    return files


@contextmanager
def _configured(name: str, settings: list[str]) -> Iterator[None]:
    """Give the transient unit these settings in a drop-in, for the length of the block.

    `systemd-run --property` takes only some keys, and no `%d`.
    """
    folder = service.RUNTIME_UNITS / f"{name}.d"
    folder.mkdir(mode=0o700)
    try:
        Path(folder, "service.conf").write_text("\n".join(["[Service]", *settings, ""]), "utf-8")
        yield
    finally:
        subprocess.run(["systemctl", "stop", name], capture_output=True)  # Ctrl-C ends only systemd-run
        shutil.rmtree(folder)
