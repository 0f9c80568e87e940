"""The runbooks agent, as the people in a room meet it."""

import os

import pytest

from talkbridge import AgentFactory, File
from talkbridge.agents import runbooks
from tests.support.saying import contains, failure, not_run, saying

UNIT = {"unit": {"choices": ["nginx", "php-fpm"], "ask": "Which unit?"}}
COMMANDS = {
    "disk-use": {"run": ["echo", "42% full"], "approval": "free", "description": "Show disk use"},
    "count": {"run": ["seq", "{to}"], "args": {"to": {"pattern": r"\d+"}}, "approval": "free"},
    "say": {
        "run": ["printf", "%s|%s", "{first}", "{timeout}"],
        "args": {"first": {"pattern": ".+"}, "timeout": {"pattern": ".+", "default": "none"}},
        "approval": "free",
    },
    "restart": {
        "description": "Restart a unit",
        "run": ["touch", "{unit}"],
        "args": UNIT,
        "approval": "routine",
        "check": ["test", "!", "-e", "{unit}"],
        "verify": ["test", "-e", "{unit}"],
    },
}


@pytest.fixture
def room(dialogue, tmp_path):
    def start(style="snag", approvers=("alice",), **commands):
        placed = {name: each | {"cwd": str(tmp_path)} for name, each in (commands or COMMANDS).items()}
        return dialogue(runbooks, style=style, approvers=list(approvers), options={"commands": placed})

    return start


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_help_lists_the_commands(room, style):
    listing = (
        room(style)
        .say("help")
        .expect("- " + saying("runbooks.help_line", usage="disk-use", notes=["Show disk use."]))
    )
    choices = saying("runbooks.help_choices", name="UNIT", choices=["nginx", "php-fpm"])
    notes = ["Restart a unit.", choices, saying("runbooks.help_approval", count=1)]
    listing.expect("- " + saying("runbooks.help_line", usage="restart UNIT", notes=notes))


def test_a_command_is_understood_however_it_is_typed_or_dictated(room):
    chat = room()
    for text in ["disk-use", "Disk use.", "/disk-use", "`disk-use`", " DISK\N{NO-BREAK SPACE}USE ! "]:
        assert chat.say(text).reply == "42% full"
    for text, said in {
        "say a": "a|none",
        "say a b c": "a|b c",
        "say “a b” c": "a b|c",
        "say timeout='b c' a": "a|b c",
        "say it's $(id);": "it's|$(id);",
        "say \u2018it\u2019s b\u2019 c": "it\u2019s b|c",
        "say „a b“ c": "a b|c",
        "say « a b » c": "a b|c",
        "say ”a b” c": "a b|c",
        "say Timeout=b a": "a|b",
    }.items():
        assert chat.say(text).reply == said


def echo(rule):
    return {"run": ["echo", "{x}"], "args": {"x": rule}, "approval": "free"}


def test_a_keyboards_capital_and_full_stop_are_no_part_of_a_value(room):
    chat = room(
        ping=echo({"pattern": "[a-z0-9.-]+"}), zone=echo({"pattern": r"\S+\."}), say=echo({"pattern": ".+"})
    )
    for text, value in {
        "Ping example.com.": "example.com",
        "Ping Web1?": "web1",
        "ping x=web1.": "web1",
        'ping "example.com."': "example.com.",
        "zone example.com.": "example.com.",
        "say Back in five.": "Back in five.",
        "say Bob.": "Bob",
        "say ../..": "../..",
    }.items():
        assert chat.say(text).reply == value
    for answer in ["Web1.", "x=web1"]:
        chat.say("ping")
        assert chat.say(answer).reply == "web1"


@pytest.mark.parametrize("style", ["snag", "chat"])
def test_an_answer_never_stands_for_another_choice(room, style):
    chat = room(style, scale=echo({"choices": ["2", "4", "15"]}), use=echo({"choices": ["v1.12", "v2"]}))
    chat.say("scale")
    chat.say("3").expect(saying("argument.no_choice", value="3", name="x"))
    assert contains(chat.say("1.5").reply, saying("argument.near_a_choice", value="1.5", name="x"))
    assert chat.say("4.").reply == "4"
    chat.say("use")
    assert contains(chat.say("v11.2").reply, saying("argument.near_a_choice", value="v11.2", name="x"))
    assert chat.say("2.").reply == "v2"


def test_a_near_miss_gets_a_suggestion_and_runs_nothing(room):
    chat = room()
    chat.say("restrat nginx").expect(saying("runbooks.near_a_command", name="restrat", command="restart"))
    assert contains(chat.say("disk-use of web2").reply, saying("runbooks.extra_words", name="disk-use"))
    chat.say("restart ngnix").expect(
        saying("argument.near_a_choice", value="ngnix", name="unit", choice="nginx")
    )
    assert not chat.open


def test_a_missing_argument_is_asked_for(room):
    chat = room()
    chat.say("restart").expect("Which unit?")
    chat.restart()
    chat.say("redis").expect(saying("argument.no_choice", value="redis", name="unit"))
    chat.say("2").expect(proposal=saying("ready_made.run", text="touch php-fpm"))
    chat.say("count").expect(saying("argument.question", name="to"))
    assert chat.say("1.").reply == "1"


def test_a_question_can_be_left(room):
    chat = room()
    chat.say("restart")
    chat.say("Never mind.").expect(saying("runbooks.cancelled", name="restart"))
    chat.say("restart")
    chat.say("disk use").expect("42% full")
    chat.say("nginx").expect(saying("runbooks.no_command", name="nginx"))


def test_a_routine_command_is_a_line_that_snag_approves_by_voice(room, tmp_path):
    chat = room()
    [proposal] = chat.say("Restart PHP FPM.").proposals
    action, check = (
        saying("ready_made.run", text="touch php-fpm"),
        saying("ready_made.succeeds", text="test -e php-fpm"),
    )
    assert proposal.text == f"1: {action} for php-fpm - Restart a unit. Verify: {check}. Reply go 1"
    assert not (tmp_path / "php-fpm").exists()
    done = chat.approve().expect(saying("command_result.finished", name="restart"), outcome="1: done")
    assert (tmp_path / "php-fpm").exists()
    assert not done.notices
    chat.say("restart php-fpm")
    chat.approve().expect(not_run(saying("closure.check_failed")))


def test_level_and_quorum_are_the_commands_own(room, tmp_path):
    wipe = {"run": ["touch", "wiped"], "approval": "destructive", "quorum": 2}
    chat = room(approvers=["alice", "bob"], wipe=wipe)
    chat.say("wipe").expect(proposal="(destructive, 2 approvers)")
    chat.approve(user="alice")
    assert not (tmp_path / "wiped").exists()
    chat.approve(user="bob")
    assert (tmp_path / "wiped").exists()


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"run": ["touch", "--", "{unit}"]}, False),
        ({"check": ["true"]}, False),
        ({"verify": ["true"]}, False),
        ({"approval": "destructive"}, False),
        ({"args": {"unit": {"choices": ["php-fpm"]}}}, False),
        ({"args": {"unit": {"choices": ["nginx", "redis"]}}, "description": "Other words"}, True),
    ],
)
def test_a_proposal_runs_only_as_it_was_made(room, tmp_path, change, runs):
    chat = room()
    chat.say("restart nginx")

    def build(options):
        changed = options.model_dump(mode="json")
        changed["commands"]["restart"] |= change
        return runbooks.build(runbooks.options.model_validate(changed))

    chat.restart(AgentFactory(runbooks.options, build))
    chat.approve().expect(outcome="1: done" if runs else "1: stale")
    assert (tmp_path / "nginx").exists() == runs


def test_a_long_output_also_comes_as_a_file(room):
    chat = room("chat", count=COMMANDS["count"], recount=COMMANDS["count"] | {"approval": "routine"})
    short = chat.say("count 3")
    assert (short.reply, short.files) == ("```\n1\n2\n3\n```", [])
    whole = "".join(f"{n}\n" for n in range(1, 1001)).encode()
    too_long = saying("command_result.too_long", name="count")
    assert chat.say("count 1000").expect(too_long).files == [File("count.txt", whole)]
    chat.say("recount 1000")
    assert chat.approve().files == [File("recount.txt", whole)]


def test_a_failure_shows_both_ends_of_stderr_and_points_to_the_grant(room):
    script = "echo out; seq 100 >&2; echo Interactive authentication required. >&2; exit 4"
    failed = room("chat", fix={"run": ["sh", "-c", script], "approval": "free"}).say("fix")
    failed.expect(failure(saying("command_result.exited", name="fix", status=4)))
    failed.expect("100\nInteractive authentication required.")
    failed.expect(saying("command_result.may_need_a_grant"))
    assert "\n19\n[…]\n" in failed.reply


def test_an_approved_command_that_times_out_has_an_unknown_outcome(room):
    slow = {"run": ["sleep", "100"], "timeout": 0.05}
    chat = room(look=slow | {"approval": "free"}, fix=slow)
    chat.say("look").expect(failure(saying("command_result.timed_out", name="look")))
    chat.say("fix")
    why = saying("execution.cut_short", reason=saying("command_result.timed_out", name="fix"))
    chat.approve().expect(saying("action_result.unknown", result=why), outcome="1: unknown")


def test_a_command_that_does_not_verify_has_failed(room):
    broken = {"run": ["true"], "verify": ["false"]}
    chat = room(look=broken | {"approval": "free"}, fix=broken)
    chat.say("look").expect(failure(saying("command_result.not_verified", name="look")))
    chat.say("fix")
    why = saying("execution.ran_failed_check", verification=saying("ready_made.succeeds", text="false"))
    chat.approve().expect(saying("action_result.failed", result=why))


def test_stop_ends_a_running_command(room, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    chat = room("chat", wait={"run": ["sh", "-c", "exec >pipe; sleep 100 & wait"], "approval": "free"})
    chat.say("wait", wait=False)
    with (tmp_path / "pipe").open() as held_by_the_command:
        chat.say("stop")
        assert held_by_the_command.read() == ""


def test_a_schedule_runs_a_command_and_is_never_asked_back(room):
    chat = room()
    chat.schedule("disk-use").expect(notice="42% full")
    chat.schedule("restart nginx").expect(proposal=saying("ready_made.run", text="touch nginx"))
    chat.schedule("restart").expect(notice="failed - " + saying("argument.missing", name="unit"))


@pytest.mark.anyio
async def test_doctor_finds_a_missing_program():
    commands = {"fix": {"run": ["sh"], "verify": ["no-such-program"]}}
    agent = runbooks.build(runbooks.options.model_validate({"commands": commands}))
    found, missing = [finding async for finding in agent.checkup()]
    assert (found.verdict, missing.verdict) == ("ok", "FAIL")
    assert "command fix: there is no program no-such-program" in missing.text


def test_words_that_start_with_no_command_get_a_fitting_answer_and_run_nothing(room):
    chat = room("chat", scan={"run": ["true"], "approval": "free"}, **COMMANDS)
    for text, answer in {
        "status": saying("runbooks.no_command", name="status"),
        "sacn": saying("runbooks.near_a_command", name="sacn", command="scan"),
        "can you please restart nginx?": saying("runbooks.inside_a_sentence", command="restart nginx"),
        "don't restart anything": saying("runbooks.inside_a_sentence", command="restart UNIT"),
        "please show disk use": saying("runbooks.inside_a_sentence", command="disk-use"),
        "can you hear me": saying("runbooks.only_commands"),
        "Yes, but later": saying("runbooks.only_a_yes"),
    }.items():
        chat.say(text).expect(answer)
    assert not chat.open


def test_a_question_is_dropped_after_two_values_that_are_nothing_like_a_choice(room):
    chat = room("chat")
    assert contains(chat.say("restart all").reply, saying("argument.asked_again", question="Which unit?"))
    chat.say("thanks!").expect(saying("runbooks.given_up", name="restart"))
    chat.say("nginx").expect(saying("runbooks.no_command", name="nginx"))
    chat.say("restart all")
    chat.say("ngnix").expect("Which unit?")
    assert chat.say("nginx").proposals
