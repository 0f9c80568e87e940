"""Which approvals each style accepts, and the hint that it gives for the others."""

import pytest

from talkbridge.language import Message
from talkbridge.talk.styles import style_named
from tests.core.records import proposal

TERMS = {"evidence": "it is down", "verification": "it answers", "quorum": 1}
ROUTINE = proposal(**TERMS)
NEEDS_TWO = proposal(**TERMS | {"quorum": 2})
DESTRUCTIVE = proposal(**TERMS, approval_class="destructive")


def objection(style, stored, form, rest, place):
    """`place` is "reply" for a reply to the proposal, "thread" for a message in its thread, or "room"."""
    return style_named(style).objection(stored, form, rest, is_reply=place != "room", quotes=place == "reply")


USE_A_REACTION = Message("proposal_post.hint_reaction", command="go 7")
USE_A_REPLY = Message("proposal_post.hint_reply", phrase="do it")


@pytest.mark.parametrize(
    ("stored", "form", "rest", "place", "expected"),
    [
        (ROUTINE, "numbered", "", "room", None),
        (ROUTINE, "numbered", "", "thread", None),
        (ROUTINE, "reaction", "", "reply", None),
        (ROUTINE, "answer", "", "reply", None),
        (ROUTINE, "answer", "do it", "reply", None),
        (ROUTINE, "answer", "", "thread", USE_A_REACTION),
        (ROUTINE, "answer", "but tomorrow", "reply", USE_A_REACTION),
        (ROUTINE, "unclear", "", "reply", USE_A_REACTION),
        (DESTRUCTIVE, "answer", "do it", "reply", None),
        (DESTRUCTIVE, "numbered", "do it", "thread", None),
        (DESTRUCTIVE, "answer", "do it", "thread", USE_A_REPLY),
        (DESTRUCTIVE, "numbered", "do it", "room", USE_A_REPLY),
        (DESTRUCTIVE, "unclear", "do it", "reply", USE_A_REPLY),
        (DESTRUCTIVE, "reaction", "", "reply", USE_A_REPLY),
    ],
)
def test_chat_style_takes_a_clear_yes_or_a_reply_with_the_confirm_phrase(stored, form, rest, place, expected):
    assert objection("chat", stored, form, rest, place) == expected


SEND_ONLY = "To approve it, send only: go 7"
REPLY_TO_THE_CARD = "That one needs a reply to its card, saying: go 7 do it"


@pytest.mark.parametrize(
    ("stored", "form", "rest", "place", "expected"),
    [
        (ROUTINE, "numbered", "", "room", None),
        (ROUTINE, "numbered", "tomorrow", "room", SEND_ONLY),
        (ROUTINE, "answer", "", "reply", SEND_ONLY),
        (ROUTINE, "reaction", "", "reply", SEND_ONLY),
        (NEEDS_TWO, "numbered", "", "room", REPLY_TO_THE_CARD),
        (DESTRUCTIVE, "numbered", "do it", "reply", None),
        (DESTRUCTIVE, "numbered", "do it", "room", REPLY_TO_THE_CARD),
        (DESTRUCTIVE, "numbered", "", "reply", REPLY_TO_THE_CARD),
        (DESTRUCTIVE, "answer", "do it", "reply", REPLY_TO_THE_CARD),
    ],
)
def test_snag_style_takes_a_bare_go_for_a_line_and_a_reply_for_a_card(stored, form, rest, place, expected):
    assert objection("snag", stored, form, rest, place) == expected
