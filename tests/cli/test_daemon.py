"""`talkbridge run` as a real process, with the test in systemd's place."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from configparser import ConfigParser
from contextlib import ExitStack
from pathlib import Path

import pytest

import talkbridge
from talkbridge.cli import BAD_CONFIG, BAD_STATE, service
from talkbridge.daemon import DRAIN
from talkbridge.store.folder import is_running

pytestmark = pytest.mark.simulator

AGENT = """
import multiprocessing, os, subprocess, time
from talkbridge import Action, Agent, Proposal

class Restart(Action):
    summary = "restart"
    def check(self): return True
    def run(self): return "Restarted."

def handle(request):
    if request.text == "restart":
        yield Proposal(Restart(target="web-1"))
    if request.text == "wait":
        os.write(1, b"waiting\\n")
        open(os.path.join(os.path.dirname(__file__), "gate")).read()
    if request.text == "terminate":
        with multiprocessing.Pool(2) as pool:
            pool.map(abs, [1, 2])
        (child := multiprocessing.Process(target=time.sleep, args=[60])).start()
        child.terminate()
        child.join()
    if request.text == "chdir":
        os.chdir("/")
    if request.text == "env":
        yield str([name for name in subprocess.getoutput("env").split() if name.startswith("TALKBRIDGE_")])
    if request.text == "spawn":
        subprocess.Popen(["sleep", "60"], start_new_session=True)
        multiprocessing.Process(target=time.sleep, args=[60]).start()
    yield f"You said {request.text}"

ops = Agent(handle, actions=[Restart])
"""


class Daemon(ExitStack):
    def __init__(self, harness, environ):
        super().__init__()
        self.harness = harness
        self.notices = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        name = f"talkbridge-test-{secrets.token_hex(8)}"
        self.notices.bind(f"\0{name}")
        self.notices.settimeout(30)
        environ.setenv("NOTIFY_SOCKET", f"@{name}")
        environ.setenv("PYTHONPATH", str(Path(talkbridge.__file__).parents[1]))
        os.mkfifo(harness.folder / "gate")
        self.code = harness.folder / "my_agents.py"
        self.code.write_text(AGENT)
        harness.config["agents"]["ops"]["handler"] = "my_agents:ops"

    def start(self, *flags, launcher=(sys.executable, "-m", "talkbridge")):
        """It finds its config by a relative path."""
        self.harness.write_config()
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        command = [*launcher, "run", *flags]
        self.process = self.enter_context(
            subprocess.Popen(command, cwd=self.harness.folder, text=True, **pipes)
        )
        self.callback(self.process.kill)

    def notified(self, assignment):
        while assignment not in (message := self.notices.recv(4096).decode().split("\n")):
            pass
        return message

    def logged(self, text):
        return next(line for line in self.process.stderr if text in line)

    def reload(self, event="reloaded"):
        self.harness.write_config()
        self.process.send_signal(signal.SIGHUP)
        return self.logged(event)


@pytest.fixture
def daemon(harness, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("systemd's abstract sockets are Linux's")
    with Daemon(harness, monkeypatch) as daemon:
        yield daemon


@pytest.mark.slow
def test_it_reports_to_systemd_refuses_a_second_bridge_and_drains_on_sigterm(harness, daemon):
    daemon.start()
    assert "STATUS=1 of 1 rooms healthy" in daemon.notified("READY=1")
    daemon.notified("WATCHDOG=1")
    second = subprocess.run(
        daemon.process.args, cwd=harness.folder, capture_output=True, text=True, timeout=30
    )
    assert (second.returncode, second.stderr.split()[:2]) == (BAD_STATE, ["another", "talkbridge"])

    question = harness.alice.post(harness.room, "wait")
    assert daemon.process.stdout.readline() == "waiting\n"
    daemon.process.terminate()
    daemon.notified("STOPPING=1")
    (harness.folder / "gate").write_text("")
    _, log = daemon.process.communicate(timeout=20)
    assert (daemon.process.returncode, harness.replies_to(question)) == (0, ["You said wait"])
    assert harness.bot.app_password not in log


@pytest.mark.slow
def test_a_plain_bridge_loads_no_library_that_it_does_not_use(harness, daemon):
    report = "import atexit, sys; atexit.register(lambda: print(*(k for k, v in sys.modules.items() if v)))"
    daemon.start(launcher=(sys.executable, "-c", f"{report}; from talkbridge.__main__ import main; main()"))
    daemon.notified("READY=1")
    assert harness.ask(harness.alice, "ping").text == "You said ping"
    daemon.process.terminate()
    loaded = set(daemon.process.communicate(timeout=30)[0].split())
    unused = {"rich", "pygments", "cryptography", "dateutil", "icalendar", "pydantic_ai", "uvicorn"}
    assert loaded & {"httpx", "talkbridge.agents", *unused} == {"httpx"}


@pytest.mark.slow
def test_sighup_applies_a_good_file_and_survives_a_bad_one(harness, daemon):
    snag = harness.snag
    daemon.start()
    daemon.notified("READY=1")
    snag.ask("restart")
    number = snag.wait_for_proposal().number
    snag.ask("chdir")

    harness.config["romos"] = {}
    assert "did you mean `rooms`?" in daemon.reload()
    assert snag.ask("ping") == "You said ping"

    del harness.config["romos"]
    harness.config["agents"]["ops"] |= {"users": [harness.alice.id], "approvers": [harness.bob.id]}
    room = harness.add_room("new")
    harness.config["log_level"] = "debug"
    assert "log_level" in daemon.reload("need a restart")
    daemon.logged("config reloaded")
    assert snag.approve(number).startswith("Not run")
    assert harness.proposal_state(number) == "pending"
    daemon.notified("STATUS=2 of 2 rooms healthy")
    harness.wait_for_message("You said hello", after=harness.bob.post(room, "hello").id, room=room)

    harness.simulator.set_password(harness.bot.id, "a new one")
    question = harness.alice.post(harness.room, "meanwhile")
    daemon.logged("all rooms are paused")
    harness.config["nextcloud"]["app_password"] = "a new one"
    daemon.reload()
    assert snag.hear(question) == "You said meanwhile"


@pytest.mark.slow
def test_a_refused_reload_shows_in_both_statuses_until_one_succeeds(harness, daemon, cli):
    daemon.start()
    daemon.notified("READY=1")
    harness.config["romos"] = {}
    daemon.reload()
    daemon.notified("STATUS=1 of 1 rooms healthy; the last reload was refused, so the old config is in force")
    del harness.config["romos"]
    harness.write_config()
    assert "did you mean `rooms`?" in cli("status").out

    daemon.reload()
    daemon.notified("STATUS=1 of 1 rooms healthy")
    assert "reload" not in cli("status").out


@pytest.mark.slow
def test_the_status_names_an_agent_that_is_not_confined_and_stays_healthy(harness, daemon, cli):
    harness.config["agents"]["ops"]["confine"] = False
    daemon.start()
    daemon.notified("READY=1")
    ran = cli("status")
    assert (ran.code, ran.out.splitlines()[1]) == (0, "agent ops: not confined: it has `confine: false`")


@pytest.mark.slow
def test_the_status_names_a_server_that_is_down_at_the_start(harness, daemon):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = harness.config["nextcloud"]["url"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        daemon.start()
        assert f"STATUS=cannot sign in at {url}: cannot connect" in daemon.notified("READY=1")[1]


@pytest.mark.slow
def test_no_handler_ends_the_bridge_or_sees_its_secrets_and_kill_9_leaves_no_process(
    harness, daemon, monkeypatch
):
    monkeypatch.setenv("TALKBRIDGE_NEXTCLOUD__APP_PASSWORD", harness.config["nextcloud"].pop("app_password"))
    snag = harness.snag
    daemon.start()
    daemon.notified("READY=1")
    assert snag.ask("terminate") == "You said terminate"
    assert snag.ask("env").startswith("[]")
    assert snag.ask("spawn") == "You said spawn"
    daemon.process.kill()
    daemon.process.communicate(timeout=20)  # every process holds these pipes, so they end with the last
    assert not is_running(harness.folder / "state")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--reload"]], ids=["sighup", "on save"])
def test_changed_code_is_loaded_and_broken_code_changes_nothing(harness, daemon, flags):
    def save(code):
        (draft := harness.folder / "draft").write_text(code)
        draft.replace(daemon.code)
        return daemon.logged("reloaded") if flags else daemon.reload()

    snag = harness.snag
    daemon.start(*flags)
    daemon.notified("READY=1")
    assert "SyntaxError" in save(AGENT + "def")
    assert snag.ask("one") == "You said one"
    assert "config reloaded" in save(AGENT.replace("You said", "I heard"))
    assert snag.ask("two") == "I heard two"


# The command, which sends itself a SIGHUP whenever it first needs one of its libraries.
HARASSED = """
import os, signal, sys
def hang_up(event, arguments):
    if event == "import" and arguments[0] in ("pydantic", "typer", "anyio", "httpx", "sqlite3"):
        os.kill(os.getpid(), signal.SIGHUP)
sys.addaudithook(hang_up)
from talkbridge.__main__ import main
main()
"""


@pytest.mark.slow
def test_sighup_during_the_start_is_obeyed_and_a_log_that_nobody_reads_does_no_harm(
    harness, daemon, monkeypatch
):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    snag = harness.snag
    daemon.start(launcher=[sys.executable, "-c", HARASSED])
    daemon.notified("READY=1")
    daemon.logged("config reloaded")
    daemon.process.stderr.close()
    assert snag.ask("ping") == "You said ping"
    daemon.process.terminate()
    assert daemon.process.wait(20) == 0


@pytest.mark.slow
def test_with_no_stderr_at_all_sigterm_while_an_agent_loads_exits_0(daemon):
    daemon.code.write_text("import os, time; os.write(2, b'x'); print('loading'); time.sleep(100)")
    daemon.start(launcher=["/bin/sh", "-c", 'exec "$@" 2>&-', "sh", sys.executable, "-m", "talkbridge"])
    assert daemon.process.stdout.readline() == "loading\n"
    daemon.process.send_signal(signal.SIGHUP)
    daemon.process.terminate()
    daemon.process.communicate(timeout=20)
    assert daemon.process.returncode == 0


@pytest.mark.slow
def test_a_config_error_is_one_line_and_the_code_that_stops_restarts(harness, daemon):
    harness.config["agents"]["ops"]["handler"] = "my_agents:opps"
    daemon.start()
    _, log = daemon.process.communicate(timeout=30)
    assert daemon.process.returncode == BAD_CONFIG
    assert log.endswith("did you mean `ops`?\n")
    assert log.count("\n") == 1


def test_the_unit_fits_the_daemon_and_what_init_writes(cli):
    unit = ConfigParser(strict=False, interpolation=None)
    unit.read_string(cli("unit").out)
    settings = unit["Service"]
    assert settings["ExecStart"].startswith(sys.prefix)
    assert settings["ExecStart"].endswith(f" run --config {service.FOLDER / service.CONFIG}")
    assert settings["LoadCredential"] == f"nextcloud__app_password:{service.FOLDER / service.PASSWORD}"
    assert (settings["User"], f"/var/lib/{settings['StateDirectory']}") == (service.USER, str(service.STATE))
    assert settings.getint("TimeoutStopSec") > DRAIN
    assert settings.getint("RestartPreventExitStatus") == BAD_CONFIG
    assert {"landlock_restrict_self", "seccomp"} <= set(settings["SystemCallFilter"].split())


def test_the_unit_moves_its_credentials_from_run_into_the_state():
    moved = service.STATE / "credentials"
    assert {
        f"BindReadOnlyPaths=-{service.CREDENTIALS.parent}/%n:{moved}",
        f"InaccessiblePaths=-{service.CREDENTIALS.parent}",
        f"Environment=CREDENTIALS_DIRECTORY={moved}",
    } <= set(service.unit_text().splitlines())


def test_the_unit_hides_nothing_from_a_command():
    lines = service.unit_text().splitlines()
    hiding = ("PrivateDevices", "PrivateTmp", "PrivateUsers", "ProcSubset", "ProtectProc", "ProtectHome=yes")
    assert not [line for line in lines if line.startswith(hiding)]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_units_exposure_is_at_most_2_5(tmp_path):
    (unit := tmp_path / "talkbridge.service").write_text(service.unit_text())
    judge = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]
    ran = subprocess.run(judge, capture_output=True, text=True)
    if "unrecognized option" in ran.stderr:
        pytest.skip("needs systemd 250")
    assert ran.returncode == 0, ran.stdout
