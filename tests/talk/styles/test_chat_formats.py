"""The pure parts of chat style: words for every approval class and ending, and a task's progress."""

from typing import get_args

import pytest

from talkbridge.language import catalogue
from talkbridge.sdk.action import ApprovalClass
from talkbridge.sdk.request import Ending
from talkbridge.talk.styles.chat_formats import progress
from tests.core.records import task


@pytest.mark.parametrize(
    ("section", "names"),
    [
        ("risk", set(get_args(ApprovalClass)) - {"routine"}),
        ("outcome_label", set(get_args(Ending))),
    ],
)
def test_the_catalogue_has_an_entry_for_each(section, names):
    entries = {reason.partition(".")[2] for reason in catalogue().entries if reason.startswith(f"{section}.")}
    assert entries == names


@pytest.mark.parametrize(("state", "sign"), [("completed", "✓"), ("stopped", "■"), ("failed", "✗")])
def test_only_a_failure_marks_the_last_step_as_failed(state, sign):
    assert progress(task(state=state, step="using disk", ended_at=1), catalogue()) == f"{sign} Using disk"
