"""What is typed about several proposals, and what their message shows to a restored bridge."""

import pytest

from talkbridge.store.operations import MOST_SUBJECTS, WIDEST_SPAN
from talkbridge.talk.deciding.marks import MARKS
from talkbridge.talk.styles.batch_formats import ended_in
from talkbridge.talk.styles.phrases import read_all, several_approved
from talkbridge.talk.styles.references import Reference, read_reference


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("go 8, 9", [8, 9]),
        ("`go 8-10`", [8, 9, 10]),
        ("Yes, approve proposals 8 and 9 please.", [8, 9]),
        *((text, []) for text in ("go 8", "go 8, 9?", "go 8-10 but not 9", "don't go 8, 9", "~~go 8, 9~~")),
        *((text, []) for text in ("go 8, \u202e91", "go 8, 9²", "> go 8, 9", "\u2060go 8, 9")),
    ],
)
def test_several_are_approved_only_by_a_message_that_says_nothing_else(text, numbers):
    assert several_approved(text) == numbers


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("go all", ("approve", True)),
        ("Approve them all, thanks!", ("approve", True)),
        ("deny both", ("deny", True)),
        ("approve all?", ("approve", False)),
        ("go all except 9", ("approve", False)),
        *((text, None) for text in ("approve all pending invoices", "go all the way", "restart all")),
    ],
)
def test_all_is_told_from_a_request(text, meaning):
    assert read_all(text) == meaning


def test_only_the_last_paragraph_shows_what_has_ended():
    text = "- 7: ✅ in an action's text\n\n- 1-3, 5: ✅ Done.\n- 4: ⏳ Running.\n- 6: 🚫 Expired."
    assert ended_in(text) == {1, 2, 3, 5, 6}


def test_the_largest_batch_has_a_reference_that_talk_keeps_whole_and_a_mark_for_each():
    first = 99_999_900
    reference = Reference("0" * 32, "", "proposal", first, (first + 1, first + 7, first + WIDEST_SPAN))
    assert len(str(reference)) <= 64
    assert read_reference(str(reference)) == reference
    assert len(set(MARKS)) == MOST_SUBJECTS
