"""What is said of a proposal's result, and that a message is cleaned like any other text."""

import pytest

from talkbridge.core.cleaning import as_reason, cleaned
from talkbridge.core.descriptions import result_text
from talkbridge.language import Message, english
from tests.core.records import proposal

BLOCK = "```\nup\n```"


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ({"state": "done"}, "It's done."),
        ({"state": "done", "result": "Up"}, "Up"),
        ({"state": "done", "verified": True}, "Verified: it answers."),
        ({"state": "done", "result": "Up", "verified": True}, "Up. Verified: it answers."),
        ({"state": "done", "result": BLOCK, "verified": True}, f"{BLOCK}\nVerified: it answers."),
        ({"state": "failed", "result": "no", "error": "trace"}, "Failed: no. (error p7)"),
        ({"state": "failed", "result": BLOCK, "error": "trace"}, f"Failed:\n{BLOCK}\n(error p7)"),
        ({"state": "unknown"}, "Outcome unknown: the details are private."),
        ({"state": "denied", "result": Message("closure.denied", who="Bob")}, "Not run: Bob denied it."),
    ],
)
def test_snag_hears_bad_news_first_and_a_fence_keeps_its_line(ending, said):
    assert english(result_text(proposal(verification="it answers", **ending))) == said


def test_a_message_stays_one_unless_its_words_have_to_be_cleaned():
    plain, hidden = (Message("joined.lines", parts=[text]) for text in ("it hangs", "it\u202e\nhangs"))
    assert cleaned(plain, as_reason) is plain
    assert cleaned(hidden, as_reason) == "it[U+202E] hangs"
