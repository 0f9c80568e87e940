"""`talkbridge run` as a real process, with the test in systemd's place."""

import secrets
import signal
import socket
import subprocess
import sys
from configparser import ConfigParser
from contextlib import ExitStack

import pytest

from talkbridge.cli import BAD_CONFIG, BAD_STATE, service
from talkbridge.daemon import DRAIN

AGENT = """
import os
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
        os.read(0, 1)
    yield f"You said {request.text}"

ops = Agent(handle, actions=[Restart])
"""


class Daemon(ExitStack):
    def __init__(self, stage, environ):
        super().__init__()
        self.stage = stage
        self.notices = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        name = f"talkbridge-test-{secrets.token_hex(8)}"
        self.notices.bind(f"\0{name}")
        self.notices.settimeout(30)
        environ.setenv("NOTIFY_SOCKET", f"@{name}")
        (stage.folder / "my_agents.py").write_text(AGENT)
        stage.config["agents"]["ops"]["handler"] = "my_agents:ops"

    def start(self):
        command = [sys.executable, "-m", "talkbridge", "run", "--config", self.stage.write_config()]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = self.enter_context(subprocess.Popen(command, text=True, **pipes))
        self.callback(self.process.kill)

    def notified(self, assignment):
        while assignment not in (message := self.notices.recv(4096).decode().split("\n")):
            pass
        return message

    def logged(self, text):
        return next(line for line in self.process.stderr if text in line)

    def reload(self):
        self.stage.write_config()
        self.process.send_signal(signal.SIGHUP)
        return self.logged("reloaded")


@pytest.fixture
def daemon(sim, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("systemd's abstract sockets are Linux's")
    with Daemon(sim, monkeypatch) as daemon:
        yield daemon


def test_it_reports_to_systemd_refuses_a_second_bridge_and_drains_on_sigterm(sim, daemon):
    daemon.start()
    assert "STATUS=1 of 1 rooms healthy" in daemon.notified("READY=1")
    daemon.notified("WATCHDOG=1")
    second = subprocess.run(daemon.process.args, capture_output=True, text=True, timeout=30)
    assert (second.returncode, second.stderr.split()[:2]) == (BAD_STATE, ["another", "talkbridge"])

    question = sim.alice.post(sim.room, "wait")
    assert daemon.process.stdout.readline() == "waiting\n"
    daemon.process.terminate()
    daemon.notified("STOPPING=1")
    _, log = daemon.process.communicate("\n", timeout=20)
    assert (daemon.process.returncode, sim.replies_to(question)) == (0, ["You said wait"])
    assert sim.bot.app_password not in log


def test_sighup_applies_a_good_file_and_survives_a_bad_one(sim, daemon):
    snag = sim.snag
    daemon.start()
    daemon.notified("READY=1")
    snag.ask("restart")
    number = snag.wait_for_proposal().number

    sim.config["romos"] = {}
    assert "did you mean `rooms`?" in daemon.reload()
    assert snag.ask("ping") == "You said ping"

    del sim.config["romos"]
    sim.config["agents"]["ops"] |= {"users": [sim.alice.id], "approvers": [sim.bob.id]}
    room = sim.add_room("new")
    assert "config reloaded" in daemon.reload()
    assert snag.approve(number).startswith("Not run")
    assert sim.state_of(number) == "pending"
    daemon.notified("STATUS=2 of 2 rooms healthy")
    sim.wait_for("You said hello", after=sim.bob.post(room, "hello").id, room=room)

    sim.simulator.set_password(sim.bot.id, "a new one")
    question = sim.alice.post(sim.room, "meanwhile")
    daemon.logged("all rooms are paused")
    sim.config["nextcloud"]["app_password"] = "a new one"
    daemon.reload()
    assert snag.hear(question) == "You said meanwhile"


def test_a_config_error_is_one_line_and_the_code_that_stops_restarts(sim, daemon):
    sim.config["agents"]["ops"]["handler"] = "my_agents:opps"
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
