"""What is typed about several proposals, and what their message shows to a restored bridge."""

import re
from types import SimpleNamespace

import pytest

from talkbridge.language import catalogue
from talkbridge.store.operations import MOST_SUBJECTS, WIDEST_SPAN
from talkbridge.talk.deciding.marks import MARKS
from talkbridge.talk.posting.context import RenderContext
from talkbridge.talk.styles.batch_formats import batch, ended_in, fits_a_batch, results
from talkbridge.talk.styles.phrases import read_all, several_approved
from talkbridge.talk.styles.references import Reference, read_reference
from tests.core.records import ROOM, proposal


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


def in_the_approval_room(proposals, language="en"):
    post = SimpleNamespace(room=ROOM)
    return batch(RenderContext(post=post, now=0, subjects=proposals, unseen_asker="ann"), catalogue(language))


def restart(number, **changes):
    return proposal(number=number, outline="Restart", evidence="", **changes)


def with_reasons(*reasons):
    return [restart(number, reason=reason) for number, reason in enumerate(reasons, 1)]


@pytest.mark.parametrize(
    ("reasons", "shown"),
    [
        (["it hangs", "it hangs"], [("", "it hangs")]),
        (["it hangs", "it leaks", "it hangs"], [("1, 3", "it hangs"), ("2", "it leaks")]),
        (["", "it leaks"], [("2", "it leaks")]),
    ],
)
def test_each_reason_is_shown_once_with_the_proposals_that_it_is_for(reasons, shown):
    text = in_the_approval_room(with_reasons(*reasons))
    assert re.findall(r"(?m)^(?:\*\*(.+):\*\* )?.*: (it \w+)$", text) == shown


def test_reasons_count_towards_the_size_of_a_batch():
    assert fits_a_batch(with_reasons(*["*" * 2000] * 8), catalogue())
    assert not fits_a_batch(with_reasons(*("*" * (2000 - less) for less in range(8))), catalogue())


def test_french_has_a_space_before_each_colon_and_its_endings_are_still_read():
    done = restart(3, state="done", ended_at=1, result="ok")
    text = in_the_approval_room([*with_reasons("a", "b"), done, restart(4, quorum=2)], "fr")
    assert not re.search(r"\S:", text + results([done], catalogue("fr")))
    assert ended_in(text) == {3}


def test_the_largest_batch_has_a_reference_that_talk_keeps_whole_and_a_mark_for_each():
    first = 99_999_900
    reference = Reference("0" * 32, "", "proposal", first, (first + 1, first + 7, first + WIDEST_SPAN))
    assert len(str(reference)) <= 64
    assert read_reference(str(reference)) == reference
    assert len(set(MARKS)) == MOST_SUBJECTS
