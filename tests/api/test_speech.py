import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkbridge.api import speech
from talkbridge.common.text import words
from talkbridge.core import Refusal
from talkbridge.language import catalogue, english


@pytest.mark.parametrize(
    ("markdown", "spoken"),
    [
        ("hello", "hello"),
        ("# Status\n\n- **web-1** is _up_\n- `db` is down", "Status. web-1 is up. db is down."),
        ("Run this:\n```sh\nrm -rf /\n```\nThen wait.", "Run this: Then wait."),
        ("See [the log](https://example.com/a_b).", "See the log."),
        (
            "See https://a.example/a?b=1, (www.b.example) <https://c.example>.",
            "See a.example, (b.example) c.example.",
        ),
        ("https://shop.example is down", "shop.example is down"),
        ("postgres://app:secret@db:5432/shop is down", "db:5432 is down"),
        ("file:///etc/fstab is gone", "/etc/fstab is gone"),
        ("Down:\n- https://a.example/\n- https://b.example/", "Down: a.example. b.example."),
        ("The build ![failed](https://example.com/badge.svg) today", "The build failed today"),
        ("Backups:\n\n    nas FAILED\n    web ok", "Backups: nas FAILED. web ok."),
        ("\tnas FAILED", "nas FAILED"),
        ("Backups:\n```\nnas FAILED (timeout)\n```", "Backups: nas FAILED (timeout)."),
        ("```text\nload = 3\n```", "load = 3"),
        ("Try:\n```\nprint(1)\n```", "Try:"),
        ("> 90% of the disk is used", "more than 90% of the disk is used"),
        ("Disks:\n- >90% on a\n- >= 5 GB on b", "Disks: more than 90% on a. at least 5 GB on b."),
        ("> It said:\n> 3 disks failed", "It said: 3 disks failed."),
        ("> 1. Stop it", "1. Stop it"),
        ("# of errors: 3", "number of errors: 3"),
        ("- [x] nas\n- [ ] web", "done: nas. not done: web."),
        ("![graph](https://example.com/g.png)", ""),
        ("https://example.com/", ""),
        ("<web-1> is up", "<web-1> is up"),
        ("2*3*4 is 24", "2*3*4 is 24"),
        ("12. That is the count.", "12. That is the count."),
        ("12.", "12."),
        ("-5 degrees", "-5 degrees"),
        ("It is ~~down~~ up", "It is up"),
        ("| host | load |\n|---|---|\n| web-1 | 3 |", "host, load. web-1, 3."),
        ("[web-1]: down\n[web-2]: up", "[web-1]: down. [web-2]: up."),
        ("Fish &amp; chips for db_prod_1", "Fish & chips for db_prod_1"),
    ],
)
def test_text_is_written_for_the_ear(markdown, spoken):
    assert speech.spoken(markdown) == spoken


@pytest.mark.parametrize(
    ("step", "spoken"),
    [
        ("Running the tests.", "running the tests"),
        ("DNS is being checked", "DNS is being checked"),
        ("one two three four five six seven", "one two three four five six"),
        ("reading /etc/passwd", None),
        ("reading C:\\boot", None),
        ("calling `run_shell`", None),
        ("", None),
    ],
)
def test_a_step_is_six_plain_words_at_most(step, spoken):
    assert speech.step(step) == spoken


def test_a_refusal_is_eight_words_at_most():
    refusals = [english(refusal.text) for refusal in Refusal]
    refusals += [words for reason, words in catalogue().entries.items() if reason.startswith("api_refusal.")]
    assert max(len(refusal.split()) for refusal in refusals) <= 8


marked_up = st.lists(st.sampled_from([*"*_`~<>[]()!\\&#;|:. ab1", "://", "www.", "amp"]), max_size=25).map(
    "".join
)


@settings(max_examples=150)
@given(marked_up)
def test_taking_markdown_out_of_spelled_text_loses_nothing(field):
    prompt = speech.spelled(f"Ops wants to set {field} now.")
    assert speech.spoken(prompt, None) == prompt
    assert set("".join(words(field))) <= set(prompt)


@settings(max_examples=100)
@given(st.lists(marked_up | st.text(max_size=10), max_size=8).map("\n".join), st.integers(1, 10))
def test_any_text_is_spoken_on_one_line_within_its_limit(markdown, limit):
    spoken = speech.spoken(markdown, limit)
    assert len(spoken.split()) <= limit
    assert "\n" not in spoken
