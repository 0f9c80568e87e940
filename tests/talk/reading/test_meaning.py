"""What a row means, from the row alone."""

import pytest

from talkbridge.talk.reading.meaning import (
    FileGone,
    HistoryCleared,
    Meaning,
    MemberChanged,
    MessageChanged,
    OwnRow,
    PersonMessage,
    Reaction,
    ReactionRemoved,
    interpret,
    read_wording,
)
from tests.talk.rows import BOT, MENTION, event, message, post, reaction

OURS = post(5, "an answer")
THEIRS = message("go 5", id=5)
DELETED = message("Message deleted", id=5, messageType="comment_deleted")


def member(kind, id):
    return {"messageParameters": {"user": {"type": kind, "id": id}}}


@pytest.mark.parametrize(
    ("row", "kind", "fields"),
    [
        (message("disk"), PersonMessage, {"text": "disk"}),
        (message("{mention-user1}, disk", messageParameters=MENTION), PersonMessage, {"text": "disk"}),
        (message("hi", actorType="guests", by=BOT), PersonMessage, {}),
        (message("x", messageType="voice-message"), PersonMessage, {}),
        (DELETED, Meaning, {"text": ""}),
        (event("call_started"), Meaning, {"text": ""}),
        (post(10, "go 5", by="another bridge"), Meaning, {"text": "go 5"}),
        (OURS, OwnRow, {"text": "an answer"}),
        (message("typed by hand", by=BOT), OwnRow, {}),
        (reaction("👍", OURS, by=BOT), OwnRow, {"text": ""}),
        (reaction("👍🏽", OURS), Reaction, {"vote": "approve"}),
        (reaction("👎", OURS), Reaction, {"vote": "deny"}),
        (reaction("🎉", OURS), Reaction, {"vote": None}),
        (reaction("👍", None), Meaning, {}),
        (event("reaction_revoked", OURS), ReactionRemoved, {}),
        (event("reaction_revoked", OURS, by=BOT), OwnRow, {}),
        (event("message_edited", THEIRS), MessageChanged, {"changed": THEIRS, "text": "go 5"}),
        (event("message_edited", OURS), MessageChanged, {"edited": None, "text": "an answer"}),
        (event("message_edited", OURS, by=BOT), MessageChanged, {"edited": None}),
        (event("message_edited", post(5, by="another bridge")), MessageChanged, {"edited": None}),
        (event("message_edited", DELETED), MessageChanged, {"edited": None, "text": ""}),
        (event("message_deleted", DELETED), MessageChanged, {"changed": DELETED, "edited": None}),
        (event("message_deleted", THEIRS), MessageChanged, {"edited": None}),
        (event("message_deleted"), Meaning, {}),
        (event("history_cleared"), HistoryCleared, {}),
        (event("history_cleared", by=BOT), HistoryCleared, {}),
        (event("user_added", **member("user", "bob")), MemberChanged, {"user": "bob"}),
        (event("user_removed", by=BOT, **member("user", "bob")), MemberChanged, {"user": "bob"}),
        (event("user_removed", **member("highlight", "deleted_users")), MemberChanged, {"user": None}),
        (event("user_added", **member("guest", "guest/1")), Meaning, {}),
        (event("moderator_promoted", **member("user", "bob")), Meaning, {}),
        (event("file_shared"), FileGone, {}),
        (event("file_shared", by=BOT), OwnRow, {}),
    ],
)
def test_each_kind_of_row_has_its_meaning(row, kind, fields):
    meaning = interpret(row, BOT, "always")
    assert (type(meaning), meaning.row) == (kind, row)
    assert {name: getattr(meaning, name) for name in fields} == fields


def test_an_edit_carries_what_the_message_now_means():
    assert interpret(event("message_edited", THEIRS), BOT, "always").edited == interpret(
        THEIRS, BOT, "always"
    )


def test_a_lost_file_was_no_request_where_a_request_needs_a_mention():
    assert type(interpret(event("file_shared"), BOT, "mention")) is Meaning


@pytest.mark.parametrize(
    ("row", "respond", "is_addressed"),
    [
        (message(), "always", True),
        (message(), "mention", False),
        (message("{mention-user1} hi", messageParameters=MENTION), "mention", True),
        (message(parent=OURS), "mention", True),
        (message(parent=THEIRS), "mention", False),
        (message(parent=OURS, isThread=True, threadId=OURS.id), "mention", False),
    ],
)
def test_a_message_is_addressed_by_the_rooms_setting(row, respond, is_addressed):
    assert interpret(row, BOT, respond).is_addressed is is_addressed


@pytest.mark.parametrize(
    ("text", "command", "numbers", "verb", "bare_answer"),
    [
        ("how full is the disk?", None, [], None, None),
        ("/help", "help", [], None, None),
        ("help me", None, [], None, None),
        ("stop", "stop", [], None, "deny"),
        ("stop 7", None, [7], None, None),
        ("go 5", None, [5], "approve", None),
        ("go 0", None, [0], "approve", None),
        ("deny 5, 6 and 8", None, [5, 6, 8], "deny", None),
        ("Yes please", None, [], None, "approve"),
        ("no", None, [], None, "deny"),
        ("no, wrong host", None, [], None, None),
    ],
)
def test_a_text_has_every_reading_that_could_apply(text, command, numbers, verb, bare_answer):
    wording = read_wording(text)
    found = (wording.command, wording.numbers, wording.phrase and wording.phrase.verb, wording.bare_answer)
    assert found == (command, numbers, verb, bare_answer)
