"""No temporary file stays for good, however its process ends."""

import errno
import fcntl
import signal
import subprocess
import sys

import pytest

from talkbridge.store import Store
from talkbridge.store.temp_files import replacing

# The real command, which says when its draft is written and then waits there.
PAUSED = """
import select
from talkbridge.__main__ import main
from talkbridge.store import backup
def pause(*_):
    print("paused", flush=True)
    while not select.select([0], [], [], 0.01)[0]:  # one long wait could begin just after the signal came
        pass
backup._check = pause
main()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "talkbridge.yaml").write_text(
        "agents: {ops: {handler: 'a:b', users: [alice]}}\napi: {listen: '127.0.0.1:0'}\nstate_dir: state\n"
    )
    with Store(tmp_path / "state") as store:
        store.database.run("VACUUM INTO ?", str(tmp_path / "copy.db"))
    return tmp_path


def interrupt(folder, command, ending):
    arguments = [sys.executable, "-c", PAUSED, command, "copy.db", "--config", "talkbridge.yaml"]
    with subprocess.Popen(arguments, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"paused\n"
        assert drafts(folder)
        process.send_signal(ending)
        return process.wait(60)


def drafts(folder):
    return list(folder.rglob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize(("command", "ending"), [("backup", signal.SIGTERM), ("restore", signal.SIGHUP)])
def test_a_command_that_is_told_to_end_clears_its_draft(folder, command, ending):
    before = (folder / "copy.db").read_bytes()
    assert interrupt(folder, command, ending) == 128 + ending
    assert (drafts(folder), (folder / "copy.db").read_bytes()) == ([], before)


def test_the_draft_of_a_killed_backup_goes_with_the_next_whatever_its_name(folder):
    interrupt(folder, "backup", signal.SIGKILL)
    with replacing(folder / "tomorrow.db"):
        pass
    assert drafts(folder) == []


@pytest.mark.slow
def test_the_draft_of_a_killed_restore_goes_when_the_state_is_opened(folder):
    interrupt(folder, "restore", signal.SIGKILL)
    with Store(folder / "state"):
        assert drafts(folder) == []


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_draft_that_is_in_use_is_left_alone(tmp_path, monkeypatch, has_locks):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", no_locks)
    with replacing(tmp_path / "one") as one:
        one.write_text("1")
        with replacing(tmp_path / "two") as two:
            two.write_text("2")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"one": "1", "two": "2"}
