"""Chat style has words for every approval class and every ending."""

from typing import get_args

import pytest

from talkbridge.language import catalogue
from talkbridge.sdk.action import ApprovalClass
from talkbridge.sdk.request import Ending


@pytest.mark.parametrize(
    ("section", "names"),
    [
        ("approval_class", set(get_args(ApprovalClass)) - {"routine"}),
        ("outcome_label", set(get_args(Ending))),
    ],
)
def test_the_catalogue_has_an_entry_for_each(section, names):
    entries = {reason.partition(".")[2] for reason in catalogue().entries if reason.startswith(f"{section}.")}
    assert entries == names
