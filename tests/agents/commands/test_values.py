"""What a value may be, and how it is shown."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkbridge.agents.commands import BadValue, CommandOptions, Runbook
from tests.support.saying import regex, saying


def command(rule, run=("echo", "{x}"), **more):
    return CommandOptions.model_validate({"run": list(run), "args": {"x": rule}, **more})


@pytest.mark.parametrize(
    ("rule", "text", "value"),
    [
        ({"choices": ["web1"]}, "Web 1.", "web1"),
        ({"choices": ["php-fpm"]}, "PHP FPM", "php-fpm"),
        ({"choices": ["Web", "web"]}, "web", "web"),
        ({"choices": ["-v"]}, "-v", "-v"),
        ({"pattern": "[0-9]+"}, 20, "20"),
        ({"pattern": "[0-9]+"}, 0, "0"),
        ({"pattern": "[a-z.]+"}, "example.com.", "example.com."),
        ({"pattern": "[0-9]+", "default": "5"}, None, "5"),
        ({"pattern": ".+"}, "a; $(b) {x}", "a; $(b) {x}"),
    ],
)
def test_a_value_is_accepted(rule, text, value):
    assert command(rule).accept({"x": text}) == {"x": value}


@pytest.mark.parametrize(
    ("rule", "text", "said"),
    [
        ({"choices": ["nginx"]}, "ngnix", saying("argument.near_a_choice", choice="nginx")),
        ({"choices": ["15"]}, "1-5", saying("argument.near_a_choice", choice="15")),
        ({"choices": ["5"]}, "-5", saying("argument.near_a_choice", choice="5")),
        ({"choices": ["Web", "web"]}, "WEB", saying("argument.near_a_choice")),
        ({"pattern": "[0-9]+"}, "20.", saying("argument.no_match")),
        ({"pattern": "a|b"}, "ab", saying("argument.no_match")),
        ({"pattern": ".+"}, "--all", saying("argument.dash")),
        ({"pattern": r"[\s\S]+"}, "a\nb", saying("argument.invisible")),
        ({"pattern": ".+"}, "a\u202eb", saying("argument.invisible")),
        ({"pattern": ".+"}, "a" * 501, saying("argument.too_long", limit=500)),
        ({"pattern": ".*"}, "", saying("argument.missing", name="x")),
    ],
)
def test_a_value_is_refused(rule, text, said):
    with pytest.raises(BadValue, match=regex(said)):
        command(rule).accept({"x": text})


@pytest.mark.parametrize(
    "run",
    [
        ["sh", "-c", "echo {x}"],
        ["env", "/bin/bash", "-ec", "echo {x}"],
        ["bash", "-Eeuc", "echo {x}"],
        ["sh", "-c", "--", "echo {x}"],
        ["bash", "-c", "-eo", "pipefail", "echo {x}"],
        ["su", "bob", "--command", "echo {x}"],
        ["su", "bob", "--command=echo {x}"],
        ["flock", "lock", "-c", "echo {x}"],
        ["ionice", "-c", "3", "sh", "-c", "echo {x}"],
        ["sh", "-c", 'exec "$@"', "sh", "bash", "-c", "echo {x}"],
        ["ssh", "web1", "echo", "{x}"],
    ],
)
def test_a_value_that_a_shell_would_read_stays_text(run):
    risky = command({"pattern": ".+"}, run)
    assert risky.accept({"x": "a-b.c"}) == {"x": "a-b.c"}
    with pytest.raises(BadValue, match=regex(saying("argument.shell"))):
        risky.accept({"x": "a; b"})


def test_a_scripts_own_parameter_may_be_any_text():
    assert command({"pattern": ".+"}, ["sh", "-c", 'echo "$1"', "sh", "{x}"]).accept({"x": "a; b"})


@given(st.text("ab '\"{}x\\$*", min_size=1))
def test_a_proposal_shows_the_exact_argument_list(value):
    action = ANY_TEXT.action(ANY_TEXT.command.accept({"x": value}))
    assert shlex.split(action.command) == ["echo", f"--is={value}", "a b"]


ANY_TEXT = Runbook("say", command({"pattern": ".+"}, ["echo", "--is={x}", "a b"]))


def test_a_model_is_given_the_rules_as_a_schema():
    args = {"unit": {"choices": ["a"], "ask": "Which?"}, "n": {"pattern": "1|2", "default": "1"}}
    both = CommandOptions.model_validate({"run": ["echo", "{unit}", "{n}"], "args": args})
    assert both.json_schema() == {
        "type": "object",
        "properties": {
            "unit": {"type": "string", "enum": ["a"], "description": "Which?"},
            "n": {"type": "string", "pattern": "^(?:1|2)$", "default": "1"},
        },
        "required": ["unit"],
        "additionalProperties": False,
    }
    with pytest.raises(BadValue, match=regex(saying("argument.unknown", name="force"))):
        both.accept({"unit": "a", "force": True})
