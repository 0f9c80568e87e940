"""`because`, which gives the approvers the asker's reason."""

import pytest

from talkbridge.agents import runbooks
from talkbridge.agents.commands.phrases import split_reason

COMMANDS = {
    "restart": {"run": ["echo", "{unit}"], "args": {"unit": {"choices": ["nginx"]}}},
    "announce": {"run": ["echo", "{text}"], "args": {"text": {"pattern": ".+"}}},
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("restart nginx because it hangs", ("restart nginx", "it hangs")),
        ("restart nginx, Because: it's slow, because of us", ("restart nginx", "it's slow, because of us")),
        ("restart nginx because", ("restart nginx", "")),
        ('say "a because b"', ('say "a because b"', "")),
        ("because", ("because", "")),
    ],
)
def test_the_reason_follows_the_first_because(text, expected):
    assert split_reason(text) == expected


def test_because_is_heard_in_the_askers_language():
    assert split_reason("restart nginx à cause de la panne", "fr") == ("restart nginx", "la panne")
    assert split_reason("wash car park") == ("wash car park", "")


def test_the_reason_outlasts_a_question_and_never_cuts_a_value(harness):
    harness.start(runbooks, options={"commands": COMMANDS})
    for text in ("restart because it hangs", "nginx", "restart because x", "announce shut because of snow"):
        harness.ask(harness.bob, text)
    with harness.store() as store:
        proposals = [(each.target, each.reason) for each in store.proposals.in_state("pending")]
    assert proposals == [("nginx", "it hangs"), ("shut because of snow", "")]
