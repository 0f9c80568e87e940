"""`talkbridge demo` and `talkbridge ask`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from talkbridge.cli import app
from talkbridge.cli.screen import Screen
from talkbridge.testing.room import RoomEntry
from tests.support.saying import failure, saying, snag_refusal, starts

AGENT = """
from pathlib import Path
from pydantic import BaseModel
from talkbridge import Action, Agent, Proposal

class Options(BaseModel):
    names: list[str]

class Touch(Action):
    summary = "touch"
    def check(self): return True
    def run(self):
        Path(self.target).touch()
        return f"Made in {Path.cwd().parent.name}/{Path.cwd().name}."

def handle(request):
    if request.text == "touch":
        return Proposal(Touch(target="touched"))
    if request.text == "crash":
        raise ZeroDivisionError("the author's bug")
    files = [file.read() for file in request.attachments]
    return f"{request.user} said {request.text} to {request.options.names} {files}"

mine = Agent(handle, actions=[Touch], options=Options)
"""
CONFIG = """
nextcloud: {url: "http://127.0.0.1:9", user: bot, app_password_file: missing}
agents:
  mine: {handler: "my_agent:mine", users: [carol], approvers: [dave], options: {names: [a]}}
  broken: {handler: "missing:agent", users: [carol]}
"""
MINE = ["demo", "--handler", "my_agent:mine"]


@pytest.fixture
def run(folder):
    (folder / "my_agent.py").write_text(AGENT)
    (folder / "talkbridge.yaml").write_text(CONFIG)
    return lambda *arguments, input="": CliRunner().invoke(
        app, arguments, input=input, catch_exceptions=False
    )


RESTART = saying(
    "terms.heading", summary=saying("terms.with_target", summary=saying("sample.restart"), target="web-1")
)
CHAT_STORY = [
    saying("proposal_post.approve_by_reaction", command="go 1"),
    saying("refusal.not_approver"),
    f"edit | **{RESTART}**",
    "2. web-2",
    "📎 web-1.log (46 bytes)",
    saying("risk.destructive"),
    saying("sample.wiped", name="db-1"),
]
SNAG_STORY = [
    "Reply go 1",
    snag_refusal("refusal.not_approver"),
    saying("action_result.verified", result="", verification=saying("sample.green")),
    "Proposal 2",
    saying("sample.wiped", name="db-1"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "wanted"), [([], CHAT_STORY), (["--style", "snag"], SNAG_STORY)])
def test_a_newcomer_who_follows_the_hints_sees_the_whole_story(run, folder, monkeypatch, flags, wanted):
    tour = run("demo", *flags).stdout.splitlines()
    hints = [line.split("  ")[1] for line in tour if line.startswith("  ")]
    monkeypatch.setenv("TALKBRIDGE_STATE_DIR", str(folder / "state"))
    command = [sys.executable, "-m", "talkbridge", "demo", *flags]
    done = subprocess.run(command, input="\r\n".join(hints), capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    answers = done.stdout.split("alice> ")[1:]
    assert [text for text, answer in zip(wanted, answers, strict=True) if text not in answer] == []
    assert not (folder / "state").exists()


def test_on_a_terminal_an_edit_and_a_reaction_are_shown_in_place(capsys):
    screen, proposal = Screen(redraws=True), RoomEntry(1, "bot", "Restart?\x1b[1m")
    screen.say("alice> status")
    screen.show([proposal, RoomEntry(2, "bot", "Later")])
    assert "Restart?\\x1b[1m" in capsys.readouterr().out
    screen.show([replace(proposal, text="Done", reactions={"👍": 1})])
    redrawn = capsys.readouterr().out.removeprefix("\x1b[H\x1b[2J").splitlines()
    assert redrawn == ["alice> status", "  bot | Done", "      | 👍 1", "  bot | Later"]


def test_the_demo_runs_ones_own_agent(run, folder):
    (folder / "a b.txt").write_text("hi")
    lines = ["crash", "/file 'a b.txt' look", "/file nope", "x" * 32_001, "touch", "go 1", "/quit", "late"]
    done = run(*MINE, "--option", "names=[x, y]", "--approver", "carol", input="\n".join(lines))
    assert done.exit_code == 0
    assert "ZeroDivisionError: the author's bug" in done.stderr
    assert "carol said look to ['x', 'y'] [b'hi']" in done.stdout
    assert done.stdout.count("Not sent") == 2
    assert "said late" not in done.stdout
    assert "Made in agents/demo." in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--handler", "nope:agent"], "--handler: no module nope"),
        (MINE, "--option names: is missing"),
        ([*MINE, "--option", "names"], "KEY=VALUE"),
        (["demo", "--approver", "bot"], "other than bot"),
        (["ask", "mien", "hi"], "did you mean `mine`?"),
        (["ask", "mine", "hi", "--user", "moe"], "moe is not one of"),
        (["ask", "mine", "hi", "--file", "nope"], "cannot read nope"),
        (
            [
                "ask",
                "mine",
                "hi",
                "--file",
                __file__,
                "--file",
                f"{Path(__file__).parent}/../cli/{Path(__file__).name}",
            ],
            "same name",
        ),
    ],
)
def test_a_mistake_is_named(run, arguments, message):
    done = run(*arguments)
    assert done.exit_code == 2
    assert message in done.stderr


def test_ask_needs_no_password_and_leaves_only_the_agents_folder(run, folder):
    done = run("ask", "mine", "hello", "there")
    assert (done.exit_code, done.stdout, done.stderr) == (0, "carol said hello there to ['a'] []\n", "")
    assert sorted(path.name for path in (folder / "state").rglob("*")) == ["agents", "mine", "tmp"]


def test_ask_shows_a_proposal_and_never_runs_it(run, folder):
    assert "1: touch for touched" in run("ask", "mine", "touch", "--user", "dave").stderr
    assert sorted(path.name for path in (folder / "state").rglob("*")) == ["agents", "mine", "tmp"]


def test_ask_fails_with_its_agent(run):
    done = run("ask", "mine", "crash")
    assert done.exit_code == 1
    assert starts(done.stdout, saying("task_answer.failed"))
    assert "ZeroDivisionError" in done.stderr
    assert done.stderr.count("File ") == 1  # the agent's own frame


def test_ask_says_that_it_reaches_nobodys_nextcloud(run, folder):
    (folder / "own.py").write_text("def own(request):\n    return repr(request.nextcloud.list(''))\n")
    own = '  own: {handler: "own:own", users: [carol], as_asker: [files]}\n'
    (folder / "talkbridge.yaml").write_text(CONFIG + own)
    assert run("ask", "own", "hi").stdout == failure(saying("connection_fault.no_nextcloud")) + "\n"
