"""tasks and usage."""

import json

import pytest

from talkbridge import Action, Agent, Proposal, ToolUse, Usage
from talkbridge.cli.tasks import NEWEST
from talkbridge.common.clock import DAY
from talkbridge.store.origin import Origin, Person
from talkbridge.store.tasks import Conclusion, NewTask
from tests.support.phones import propose
from tests.support.saying import saying

pytestmark = pytest.mark.no_nextcloud


class Commit(Action):
    summary = "commit"
    branch: str

    def check(self):
        return True

    def run(self):
        raise KeyError("no such branch")


def handle(request):
    yield Usage(model="small", input_tokens=1000, output_tokens=10)
    yield ToolUse("git_log")
    yield ToolUse("git_diff", "bad revision")
    if "crash" in request.text:
        raise ValueError(request.text)
    yield Proposal(Commit(target="repo", branch="mian"))


def resume(request, outcomes):
    yield Usage(model="large", input_tokens=200, output_tokens=2)
    yield "It did not work."


@pytest.fixture
def harness(harness):
    harness.write_config()
    return harness


def add(harness, *, user="bob", text="hi", age=0):
    with harness.store() as store:
        task = store.tasks.add(NewTask(agent="ops", origin=Origin.API, text=text, person=Person(user)))
        store.tasks.end(task, Conclusion(state="failed", answer=text, error=text))
        store.database.update("tasks", "id = ?", task.id, created_at=task.created_at - age)


def test_the_id_in_an_error_leads_to_the_whole_work_and_the_lists_hold_no_text(harness, cli):
    phone = harness.start_with_phone(Agent(handle, actions=[Commit], resume=resume))
    with_error_id = saying("task_answer.with_error_id", text="", id="t1")
    assert with_error_id in harness.phone("bob").ask("ops", "crash, secretly").text
    expected = saying("task_answer.with_error_id", text="", id="p1")
    assert expected in phone.decide(propose(phone, "commit, secretly")).text
    harness.bridge.wait_until(lambda bridge: bridge.core.is_idle)

    assert "ValueError: crash, secretly" in cli("tasks", "t1").out
    [story] = {cli("tasks", *id).out for id in (["p1"], ["2"], ["T3"], ["(error", "p1)"])}
    parts = ["commit, secretly", "Task t2", "git_diff: bad revision", "small: 1,000 in, 10 out"]
    parts += ["Proposal p1: failed", '"mian"', "KeyError: 'no such branch'", "Task t3, which resumes t2"]
    assert sorted(parts, key=story.index) == parts
    assert json.loads(cli("tasks", "p1", "--json").out)["proposals"][0]["approved_by"] == ["alice"]

    crashed, committed = cli("tasks").out.splitlines()
    assert crashed.endswith("tools=git_log,git_diff(failed) tokens=1010 errors=t1")
    assert committed.endswith("tokens=1212 proposals=p1 errors=p1")
    assert "secretly" not in crashed + committed + cli("tasks", "--json").out

    def usage(by):
        return [tuple(row.values()) for row in json.loads(cli("usage", "--by", by, "--json").out)]

    assert usage("user") == [("alice", 1, 1200, 12), ("bob", 1, 1000, 10)]
    assert usage("agent") == [("ops", 2, 2200, 22)]
    assert usage("model") == [("small", 2, 2000, 20), ("large", 1, 200, 2)]
    assert cli("usage").out.splitlines()[1] == "alice         1         1,200             12"


def test_the_list_is_filtered_and_says_when_it_is_cut(harness, cli):
    def ids(*flags):
        return [row["id"] for row in json.loads(cli("tasks", "--json", *flags).out)]

    add(harness, user=None, age=3 * DAY)
    for _ in range(NEWEST + 1):
        add(harness)
    assert (ids()[0], len(ids("--since", "2d")), ids("--last", 2)) == (3, NEWEST + 1, [51, 52])
    assert ids("--user", "alice") == ids("--agent", "other") == []
    assert "newest 50" in cli("tasks").err
    assert "(none)" in cli("usage").out
    assert "(none)" not in cli("usage", "--since", "2d").out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["t9"], "no task 9: finished work is kept for 30 days"),
        (["p9"], "no proposal 9"),
        (["x1"], "is no ID"),
        (["9" * 30], "is no ID"),
        (["1", "--user", "bob"], "does not go with"),
    ],
)
def test_a_mistake_is_named(harness, cli, arguments, reason):
    ran = cli("tasks", *arguments)
    assert (ran.code, reason in ran.err) == (1, True)


@pytest.mark.parametrize("command", [["tasks"], ["tasks", "1"], ["tasks", "1", "--json"], ["usage"]])
def test_what_people_said_cannot_drive_the_terminal_or_forge_a_line(harness, cli, command):
    hostile = "\x1b[2J\x9b\u202e\r\nforged"
    add(harness, user=hostile, text=hostile)
    lines = cli(*command).out.split("\n")
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)
    assert any("forged" in line for line in lines)
