"""What Talk can see against a decision, before the room's style has its say."""

from types import SimpleNamespace

import pytest

from talkbridge.language import Message
from talkbridge.talk.deciding.intents import Intent
from talkbridge.talk.deciding.objections import objection
from tests.talk.rows import edited_by, message, post, reaction

FILE = {"file": {"type": "file"}}
WHOLE = SimpleNamespace(abridged=False)
# Gives back what it is asked, so that a case shows that it got this far.
STYLE = SimpleNamespace(objection=lambda proposal, form, rest, *, is_reply, quotes: (is_reply, quotes))


@pytest.mark.parametrize(
    ("row", "verb", "copies", "expected"),
    [
        (message(id=10), "approve", [9, 20], (False, False)),
        (message(id=10, parent=post(9)), "approve", [9], (True, True)),
        (message(id=10, parent=post(9), isThread=True, threadId=9), "approve", [9], (True, False)),
        (reaction("👍", post(9)), "approve", [9], (True, True)),
        (message(id=10), "approve", [11], Message("objection.before_proposal")),
        (message(id=10), "approve", [], Message("objection.before_proposal")),
        (message(id=10), "deny", [11], None),
        (message(id=10, parent=post(8)), "approve", [9], Message("objection.other_proposal")),
        (message(id=10, parent=post(8)), "deny", [9], None),
        (message(**edited_by("alice")), "approve", [9], Message("objection.edited")),
        (message(**edited_by("moe")), "deny", [9], Message("objection.edited")),
        (message(messageParameters=FILE), "approve", [9], Message("objection.caption")),
        (message(messageParameters=FILE), "deny", [9], Message("objection.caption")),
    ],
)
def test_a_decision_meets_its_first_objection(row, verb, copies, expected):
    replies = row.parent is not None
    assert objection(row, Intent(verb, 1), WHOLE, STYLE, copies, replies_to_a_proposal=replies) == expected


def test_the_style_is_asked_about_the_proposal_and_what_was_said():
    style = SimpleNamespace(objection=lambda *asked, is_reply, quotes: asked)
    intent = Intent("approve", 7, "do it", "answer")
    asked = objection(message(), intent, WHOLE, style, [9], replies_to_a_proposal=False)
    assert asked == (WHOLE, "answer", "do it")


@pytest.mark.parametrize(("files", "counts"), [([], False), ([11], False), ([9], True)])
def test_an_abridged_proposal_is_approved_only_after_its_file(files, counts):
    abridged, row = SimpleNamespace(abridged=True), message(id=10)
    found = objection(
        row, Intent("approve", 1), abridged, STYLE, [8], replies_to_a_proposal=False, files=files
    )
    assert found == ((False, False) if counts else Message("terms_file.not_yet"))
