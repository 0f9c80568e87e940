"""What an agent can still do, and what its admin is told of the rest."""

import json
import pwd
import shutil
from types import SimpleNamespace

import pytest

from talkbridge import Finding
from talkbridge.config import ConfigError
from talkbridge.language import english
from talkbridge.processes import grants
from talkbridge.processes.policy import Policy
from talkbridge.processes.refusals import ConfinedWorker
from talkbridge.runner.worker_setup import clear_temporary_files
from talkbridge.testing import Dialogue
from tests.support.marks import needs_confinement
from tests.support.saying import contains, saying

pytestmark = pytest.mark.anyio

EVALUATES = """
    import os, subprocess
    from pathlib import Path
    from pydantic import BaseModel
    from talkbridge import Agent

    class Options(BaseModel):
        token: str = ""
        prompt_file: Path | None = None
        notes: Path | None = None

    ops = Agent(lambda request: str(eval(request.text)), options=Options)
"""
OPS = {"handler": "mine:ops"}


@pytest.fixture(autouse=True)
def _agent(worker):
    worker.write_file("etc/talkbridge/mine.py", EVALUATES)


def runbooks(**commands):
    options = {"commands": {name: {"approval": "free", **keys} for name, keys in commands.items()}}
    return {"ops": {"handler": "talkbridge.agents:runbooks", "options": options}}


def replace(worker, name, text):
    worker.write_file("drafts/draft", text).replace(worker.folder / name)


@pytest.mark.slow
async def test_the_own_folder_lasts_and_its_temporary_files_do_not(worker):
    async with worker.serving_on_a_server({"ops": OPS}):
        assert await worker.reply("request.folder") == str(worker.folder / "var/state/agents/ops")
        await worker.reply("Path('kept').write_text('yes'), Path(os.environ['TMPDIR'], 'scrap').touch()")
    clear_temporary_files(worker.server_config({"ops": OPS}))
    async with worker.serving_on_a_server({"ops": OPS}):
        assert await worker.reply("(request.folder / 'kept').read_text(), os.listdir('tmp')") == "('yes', [])"


@pytest.mark.slow
@needs_confinement
async def test_a_secret_in_the_own_folder_gives_only_what_the_agent_may_read(worker):
    token = worker.write_file("var/state/agents/ops/token", "its own")
    agents = {"ops": OPS | {"options": {"token_file": str(token)}}}
    async with worker.serving_on_a_server(agents):
        assert await worker.reply("request.options.token") == "its own"
    token.unlink()
    token.symlink_to(worker.folder / "etc/talkbridge/talkbridge.yaml")
    with pytest.raises(ConfigError, match="Permission denied"):
        async with worker.serving_on_a_server(agents):
            pass


def test_a_dialogue_gives_a_folder_that_outlasts_a_restart():
    def count(request):
        (request.folder / request.text).touch()
        return " ".join(sorted(path.name for path in request.folder.iterdir()))

    with Dialogue(count) as dialogue:
        dialogue.say("one")
        dialogue.restart()
        assert dialogue.say("two").reply == "one two"


@pytest.mark.slow
@needs_confinement
async def test_a_file_that_is_replaced_later_can_be_read_at_the_next_job(worker):
    resolver = worker.write_file("etc/resolv.conf", "first")
    read = f"Path('{resolver}').read_text()"
    async with worker.serving_on_a_server({"ops": OPS}) as workers:
        assert await worker.reply(read) == "first"
        for text in ("second", "third"):
            replace(worker, "etc/resolv.conf", text)
            assert await worker.reply(read) == text
        pid = workers.pids["ops"]
        # Neither of these is a reason to renew the worker, and the code waits for a reload.
        replace(worker, "etc/talkbridge/talkbridge.yaml", "{}")
        replace(worker, "etc/talkbridge/mine.py", "half an edit")
        assert await worker.reply("os.getpid()") == str(pid)
        replace(worker, "etc/resolv.conf", "fourth")
        assert await worker.reply("os.getpid()") == str(pid)
        assert (workers.restarts, workers.faults()) == ({"ops": 0}, {})


@pytest.mark.slow
@needs_confinement
async def test_a_new_file_beside_the_config_can_be_read_at_the_next_job(worker, monkeypatch):
    monkeypatch.setattr("talkbridge.processes.landlock._TEMPORARY", ())  # pytest's folders are below /tmp
    async with worker.serving_on_a_server({"ops": OPS}):
        await worker.reply("1")
        assert (
            await worker.reply(f"Path('{worker.write_file('etc/talkbridge/hosts', 'web1')}').read_text()")
            == "web1"
        )


@needs_confinement
@pytest.mark.parametrize("closed", [True, False], ids=["as the unit ships", "left open"])
async def test_a_new_pid_file_costs_a_worker_only_if_the_credentials_are_open_beside_it(
    worker, monkeypatch, closed
):
    original = worker.write_file("run/credentials/talkbridge.service/key")
    moved = worker.write_file("var/state/credentials/key")
    worker.write_file("run/nginx.pid", "1")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(moved.parent))
    monkeypatch.setattr(grants, "SYSTEMD_CREDENTIALS", original.parents[1])
    if closed:  # root may enter a folder of any mode
        shutil.rmtree(original.parents[1])
    async with worker.serving_on_a_server({"ops": OPS}):
        pid = await worker.reply("os.getpid()")
        replace(worker, "run/nginx.pid", "2")
        assert await worker.reply(f"Path('{worker.folder}/run/nginx.pid').read_text()") == "2"
        assert (await worker.reply("os.getpid()") == pid) == closed
        for path in [moved] if closed else [moved, original]:
            call = await worker.ask(f"open('{path}')")
            assert contains(call.attempt.detail, saying("confined.is_credentials"))


@needs_confinement
async def test_a_secret_that_is_replaced_stays_hidden(worker):
    secret = worker.write_file("etc/talkbridge/token", "old")
    async with worker.serving_on_a_server({"ops": OPS | {"options": {"token_file": "token"}}}):
        replace(worker, "etc/talkbridge/token", "new")
        call = await worker.ask(f"open('{secret}')")
    assert saying("confined.is_secret", path=str(secret), agent="ops") in call.attempt.detail


@pytest.mark.slow
@needs_confinement
async def test_a_secret_that_is_missing_while_a_worker_starts_stays_hidden(worker):
    secret = worker.write_file("srv/keys/token", "old")
    async with worker.serving_on_a_server(
        {"ops": OPS, "other": OPS | {"options": {"token_file": str(secret)}}}
    ):
        secret.unlink()
        await worker.ask("os._exit(1)")
        await worker.reply("1")
        secret.write_text("new")
        call = await worker.ask(f"open('{secret}')")
    assert saying("confined.is_secret", path=str(secret), agent="ops") in call.attempt.detail


@pytest.mark.slow
@needs_confinement
async def test_a_worker_is_renewed_also_after_it_has_made_a_file_that_an_option_names(worker):
    resolver = worker.write_file("etc/resolv.conf", "first")
    prompt = worker.write_file("srv/other").with_name("prompt")
    async with worker.serving_on_a_server({"ops": OPS | {"options": {"prompt_file": str(prompt)}}}):
        await worker.reply("request.options.prompt_file.write_text('mine')")
        replace(worker, "etc/resolv.conf", "second")
        read = f"Path('{resolver}').read_text(), request.options.prompt_file.read_text()"
        assert await worker.reply(read) == "('second', 'mine')"


@pytest.mark.slow
@needs_confinement
async def test_an_option_that_is_a_path_opens_for_its_own_agent_alone(worker, monkeypatch):
    monkeypatch.setenv("HOME", str(worker.folder / "home"))
    prompt, _ = (
        worker.write_file("etc/talkbridge/prompt", "Be brief."),
        worker.write_file("etc/talkbridge/token", "t"),
    )
    worker.write_file("home/notes", "Noted.")
    options = {"prompt_file": "prompt", "token_file": "token", "notes": "~/notes"}
    async with worker.serving_on_a_server({"ops": OPS | {"options": options}, "other": OPS}):
        read = "(given := request.options).prompt_file.read_text() + given.notes.read_text() + given.token"
        assert await worker.reply(read) == "Be brief.Noted.t"
        for agent, path in (("other", prompt), ("ops", prompt.with_name("token"))):
            assert "PermissionError" in (await worker.ask(f"open('{path}')", agent)).attempt.detail


@pytest.mark.slow
@needs_confinement
async def test_a_refusal_names_the_line_that_allows_it_and_that_line_works(worker):
    worker.write_file("etc/talkbridge/data/old")
    write = f"Path('{worker.folder}/etc/talkbridge/data/new').write_text('x')"
    async with worker.serving_on_a_server({"ops": OPS}):
        beside_config = saying("confined.beside_config", entry="data", agent="ops")
        assert contains((await worker.ask(write)).attempt.detail, beside_config)
    async with worker.serving_on_a_server({"ops": OPS | {"writable": ["data"]}}):
        assert await worker.reply(write) == "1"


@pytest.mark.parametrize(
    ("path", "problem"), [(".", "must be beside"), ("/srv", "must be beside"), ("data", "create it first")]
)
def test_writable_takes_only_what_is_beside_the_config(worker, path, problem):
    with pytest.raises(ConfigError, match=f"agents.ops.writable: .*{problem}"):
        worker.server_config({"ops": OPS | {"writable": [path]}})


@needs_confinement
async def test_a_link_in_a_writable_folder_opens_nothing_else(worker):
    worker.write_file("etc/talkbridge/data/inner/file")
    database = worker.write_file("var/state/talkbridge.db")
    async with worker.serving_on_a_server({"ops": OPS | {"writable": ["data", "data/inner"]}}):
        shutil.rmtree(inner := worker.folder / "etc/talkbridge/data/inner")
        inner.symlink_to(database)
        await worker.ask("os._exit(1)")
        assert "PermissionError" in (await worker.ask(f"open('{database}')")).attempt.detail


@needs_confinement
async def test_a_command_is_told_why_it_was_refused_and_doctor_says_so_first(worker):
    worker.write_file("etc/talkbridge/app-password", "hunter2")
    key = worker.write_file("var/state/ssh/key")
    sudo = worker.write_file(
        "bin/sudo", """#!/bin/sh\necho 'sudo: The "no new privileges" flag is set' >&2; exit 1"""
    )
    script = worker.write_file("etc/talkbridge/fix.sh", "#!/bin/sh\necho fixed")
    for program in (sudo, script):
        program.chmod(0o755)
    agents = runbooks(
        show={"run": ["cat", "{name}"], "args": {"name": {"pattern": r"[\w.-]+"}}, "cwd": "."},
        key={"run": ["cat", str(key)]},
        root={"run": [str(sudo), "id"]},
        fix={"run": ["./fix.sh"], "cwd": "."},
        lost={"run": ["cat", "fix.sh"]},
        litter={"run": ["touch", str(worker.folder / "new")]},
    )
    nextcloud = {"url": "http://127.0.0.1:9", "user": "bot", "app_password_file": "app-password"}
    async with worker.serving_on_a_server(agents, nextcloud=nextcloud) as workers:
        assert await worker.reply("fix") == "fixed"
        lost = await worker.ask("lost")
        assert contains(f"{lost.attempt.text} {lost.outputs}", saying("confined.elsewhere", path=str(script)))
        for text, cause in [
            ("show app-password", saying("confined.is_secret", path="app-password", agent="ops")),
            ("show talkbridge.yaml", saying("confined.is_config", path="talkbridge.yaml", agent="ops")),
            ("key", saying("confined.state", own=f"{worker.folder}/var/state/agents/ops", agent="ops")),
            ("root", saying("confined.privileges", agent="ops")),
            ("litter", saying("confined.fixed_folder", folder=str(worker.folder), agent="ops")),
        ]:
            call = await worker.ask(text)
            said = f"{call.attempt.text} {call.outputs}"
            assert contains(said, cause)
            assert "hunter2" not in said
        findings = [finding async for finding in workers.checkup("ops")]
    assert findings[0] == Finding("ok", "confined")
    assert [one.text.partition(":")[0] for one in findings if one.verdict == "FAIL"] == [
        "command key",
        "command root",
    ]


@pytest.mark.parametrize(
    "complaint", ["Host key verification failed.", "a@b: Permission denied (publickey)."]
)
@pytest.mark.parametrize(
    ("users_home", "has_keys", "advised"),
    [("state", False, True), ("home", True, True), ("home", False, False)],
)
def test_ssh_is_told_where_the_agents_keys_are(
    tmp_path, monkeypatch, complaint, users_home, has_keys, advised
):
    own = tmp_path / "state/agents/ops"
    (own / ".ssh" if has_keys else own).mkdir(parents=True)
    monkeypatch.setattr(pwd, "getpwuid", lambda _: SimpleNamespace(pw_dir=str(tmp_path / users_home)))
    policy = Policy.of([(tmp_path / "state", "state"), (own, "own")])
    advice = english(ConfinedWorker("ops", policy, tmp_path, own, tmp_path).advice_for(complaint, own))
    assert (f"-o UserKnownHostsFile={own}/.ssh/known_hosts" in advice) == advised


@needs_confinement
def test_ask_hides_the_real_state_and_other_agents_secrets_and_gives_the_real_folder(worker):
    files = [worker.write_file("var/state/talkbridge.db"), worker.write_file("etc/talkbridge/token")]
    worker.write_file("var/state/agents/ops/notes", "mine")
    config = worker.server_config({"ops": OPS, "other": OPS | {"options": {"token_file": "token"}}})
    with Dialogue.of_config(config, "ops", "alice") as dialogue:
        assert dialogue.say("Path('notes').read_text()").reply == "mine"
        assert [dialogue.say(f"open({json.dumps(str(file))})").failed for file in files] == [True, True]
