"""A mistake in a runbook is found at load, with its line and its fix."""

from textwrap import indent

import pytest

from talkbridge.config import ConfigError, load_config
from tests.support.loading import load_agents

HEAD = """\
agents:
  ops:
    handler: talkbridge.agents:runbooks
    users: [alice]
    options:
      commands:
"""
UNIT = "  args: {unit: {choices: [nginx]}}\n"


def load(tmp_path, commands):
    path = tmp_path / "talkbridge.yaml"
    path.write_text(HEAD + indent(commands, " " * 8) + "\n    approvers: [alice]\napi: {}\n")
    return load_agents(load_config(path))["ops"].options.commands


@pytest.mark.parametrize(
    ("commands", "line", "said"),
    [
        (f'a:\n{UNIT}  run: [echo, "{{uint}}"]', 9, "`args` (did you mean `unit`?)"),
        ('a:\n  run: [echo]\n  verify: [echo, "{x}"]', 9, "a.verify: {x} is not among"),
        ('a:\n  run: [echo, "{x}"]\n  args:\n    x: {ask: Which}', 10, "needs either `choices"),
        ('a:\n  run: [echo, "{x}"]\n  args:\n    x:', 10, "needs either `choices"),
        ('a:\n  run: [echo, "{x}"]\n  args:\n    x: {choices: [b], pattern: b}', 10, "and not both"),
        ('a:\n  run: [echo, "{x}"]\n  args:\n    x:\n      pattern: "[a"', 11, "not a regular expression"),
        ('a:\n  run: [echo, "{x}"]\n  args:\n    x: {choices: [b], default: c}', 10, "its default"),
        (f'a:\n{UNIT}  run: ["/bin/{{unit}}"]', 9, "the program's own name cannot hold a placeholder"),
        (f"a:\n{UNIT}  run: [echo, {{unit}}]", 9, "put quotes around"),
        (f'a:\n{UNIT}  run: [echo, "{{{{unit}}}}"]', 7, "nothing uses the argument `unit`"),
        ("a:\n  run: df -h | tail", 8, "no shell reads this"),
        ("a:\n  run: [df -h]", 8, "put commas between"),
        ("a:\n  run: []", 8, "is empty"),
        ("a:\n  run: [./fix.sh]", 8, "add `cwd: .`"),
        ("a:\n  description: b", 7, "is missing: add the program and its arguments"),
        ("a:\n  run: [df]\n  aproval: free", 9, "did you mean `approval`?"),
        ("a:\n  run: [df]\n  approval: hidden", 9, "'free', 'routine'"),
        ("a: {run: [df], approval: free, quorum: 2}", 7, "a free command asks nobody"),
        ("help: {run: [df]}", 6, "the bridge answers `help` itself"),
        (f'approve:\n{UNIT}  run: [echo, "{{unit}}"]', 6, "takes `approve 12` for a decision"),
        ("a-b: {run: [df]}\na_b: {run: [df]}", 6, "sound the same"),
    ],
)
def test_a_mistake_names_its_line_and_fix(tmp_path, commands, line, said):
    with pytest.raises(ConfigError) as raised:
        load(tmp_path, commands)
    [problem] = str(raised.value).splitlines()
    assert problem.startswith(f"{tmp_path}/talkbridge.yaml:{line}: agents.ops.options.commands")
    assert said in problem


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("lsblk -o NAME,SIZE", ["lsblk", "-o", "NAME,SIZE"]),
        (">\n    df\n    -h\n", ["df", "-h"]),
        ("echo 'a b'", ["echo", "a b"]),
        ("[docker, ps, '{{range .X}}{{.Names}}{{end}}']", ["docker", "ps", "{{range .X}}{{.Names}}{{end}}"]),
        ("[awk, '{print $1}', '{}']", ["awk", "{print $1}", "{}"]),
        (r"[curl, -w, '%\{http_code}']", ["curl", "-w", "%{http_code}"]),
    ],
)
def test_a_line_is_read_as_people_write_it(tmp_path, run, words):
    assert load(tmp_path, f"a:\n  run: {run}")["a"].run.fill({}) == words


def test_a_command_is_consequential_unless_it_says_otherwise(tmp_path):
    assert load(tmp_path, "a: {run: [df]}")["a"].approval == "consequential"


def test_cwd_starts_at_the_configs_folder(tmp_path):
    assert load(tmp_path, "a: {run: [./fix.sh], cwd: .}")["a"].cwd == tmp_path
