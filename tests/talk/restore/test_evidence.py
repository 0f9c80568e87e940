"""What the bot's own rows show of a restore."""

from types import SimpleNamespace

import pytest

from talkbridge.talk.deciding.marks import MARK
from talkbridge.talk.restore.evidence import Evidence, Known, UnknownPost, find_evidence, numbers_of
from talkbridge.talk.styles.base import NOTED, WORKING
from talkbridge.talk.styles.references import CARD
from tests.support.saying import saying
from tests.talk.rows import BOT, edited_by, event, key, message, post, reaction

LINE = "7: restart for web-1 - it is down. Verify: it answers. Reply go 7"
OUTCOME = "7: done - restart for web-1 (approved by alice)"
DENIED = f"Restart web-1\n\n{saying('outcome_label.denied')}."

REQUEST = message(id=10)
COPY = post(20, about="proposal", number=7)
OPEN = SimpleNamespace(state="pending", room="ops", is_open=True, ended_at=None)
APPROVED = SimpleNamespace(state="approved", room="ops", is_open=False, ended_at=None)
RUNNING = SimpleNamespace(state="running", room="ops", is_open=False, ended_at=None)
ENDED = SimpleNamespace(state="done", room="ops", is_open=False, ended_at=100)
ELSEWHERE = SimpleNamespace(state="pending", room="approvals", is_open=True, ended_at=None)


def find(rows, **known):
    return find_evidence("ops", rows, Known(**known))


def ours(emoji, target):
    return reaction(emoji, target, id=30, by=BOT)


def edit(target):
    return event("message_edited", target, id=30, by=BOT)


@pytest.mark.parametrize(
    ("row", "known"),
    [
        (post(30, parent=REQUEST), {"references": {key(30)}}),
        (message("typed by hand", id=30, by=BOT, parent=COPY), {"unread": {20}}),
        (event("call_started", by=BOT), {}),
        (event("message_edited", by=BOT), {}),
        (event("reaction_revoked", COPY, by=BOT), {}),
        (ours("🎉", COPY), {"unread": {20}}),
        (ours(WORKING, REQUEST), {}),
        (edit(post(20, "a step")), {}),
        (edit(COPY), {"proposals": {7: ENDED}}),
        (edit(post(20, about="proposal", number=7, by="another bridge")), {}),
    ],
)
def test_a_row_that_the_store_accounts_for_shows_nothing(row, known):
    assert find([row], **known) == Evidence()


REPLIED = {"answers": {10: [30]}, "last_replies": {10: 30}}
UNKNOWN = {key(30): UnknownPost(7, key(30), 30)}


@pytest.mark.parametrize(
    ("row", "proposals", "shown"),
    [
        (post(30), {}, {}),
        (post(30, parent=REQUEST), {}, REPLIED),
        (post(30, parent=REQUEST, prefix=CARD), {}, {"last_replies": {10: 30}}),
        (post(30, about="delay"), {}, {"delayed": {None}}),
        (post(30, parent=REQUEST, about="delay"), {}, {"delayed": {10}, **REPLIED}),
        (post(30, about="proposal", number=7), {}, {"copies": UNKNOWN}),
        (post(30, about="proposal", number=7), {7: ELSEWHERE}, {"copies": UNKNOWN}),
        (post(30, DENIED, about="proposal", number=7), {}, {"copies": UNKNOWN, "ended": {7}}),
        (post(30, DENIED, about="proposal", number=7), {7: ENDED}, {"copies": UNKNOWN}),
        (post(30, LINE), {}, {"copies": UNKNOWN}),
        (
            post(30, LINE, parent=REQUEST),
            {},
            {"copies": {key(30): UnknownPost(7, key(30), 30, 10)}, **REPLIED},
        ),
        (post(30, about="ending", number=7), {}, {"ended": {7}, "reported": {7}}),
        (post(30, about="ending", number=7), {7: OPEN}, {"ended": {7}, "reported": {7}}),
        (post(30, OUTCOME), {}, {"ended": {7}}),
        (post(30, OUTCOME), {7: RUNNING}, {"ended": {7}, "marks": {7: 0}}),
        (
            post(30, about="ending", number=7),
            {7: ELSEWHERE},
            {"begun": {7}, "reported": {7}, "results": UNKNOWN},
        ),
        (post(30, parent=REQUEST, about="awaited", number=7), {}, {"awaiting": {7: 10}, **REPLIED}),
        (post(30, about="awaited", number=7), {}, {}),
    ],
)
def test_an_unknown_post_shows_a_restore_and_what_was_done(row, proposals, shown):
    number = 7 if (shown.keys() & {"copies", "ended", "results"}) or "-a7" in row.reference_id else 0
    expected = Evidence(newest=row, unknown_posts=1, highest_number=number, posts={key(30): row}, **shown)
    assert find([row], proposals=proposals) == expected


MARKED = {"begun": {7}, "marks": {7: 30}}


@pytest.mark.parametrize(
    ("row", "known", "is_unknown", "shown"),
    [
        (ours(MARK, COPY), {}, True, MARKED),
        (ours(MARK, COPY), {"proposals": {7: OPEN}}, True, MARKED),
        (ours(MARK, COPY), {"proposals": {7: APPROVED}}, False, MARKED),
        (ours(MARK, post(20)), {"copies": {20: (7,)}, "proposals": {7: APPROVED}}, False, MARKED),
        (ours(WORKING, REQUEST), {"unread": {10}}, True, {}),
        (ours(NOTED, REQUEST), {"unread": {10}}, True, {"answers": {10: []}}),
        (ours(NOTED, REQUEST), {"unread": {9}}, False, {"answers": {10: []}}),
        (edit(COPY), {}, True, {"ended": {7}}),
        (edit(COPY), {"proposals": {7: APPROVED}}, True, {"ended": {7}}),
        (edit(post(20)), {"copies": {20: (7,)}, "proposals": {7: OPEN}}, True, {"ended": {7}}),
    ],
)
def test_a_reaction_or_an_edit_shows_a_restore_only_if_the_store_lacks_it(row, known, is_unknown, shown):
    assert find([row], **known) == Evidence(newest=row if is_unknown else None, **shown)


def test_the_rows_of_a_room_add_up():
    rows = [
        post(21, about="proposal", number=9),
        post(22, parent=REQUEST),
        post(23, about="ending", number=7),
        post(24, parent=REQUEST),
        post(25, parent=REQUEST, prefix=CARD),
        post(26, parent=REQUEST),
        ours(NOTED, REQUEST),
    ]
    assert find(rows, references={key(26)}) == Evidence(
        newest=rows[4],
        unknown_posts=5,
        answers={10: [22, 24]},
        last_replies={10: 25},
        ended={7},
        reported={7},
        copies={key(21): UnknownPost(9, key(21), 21)},
        highest_number=9,
        posts={key(row.id): row for row in rows[:5]},
    )


@pytest.mark.parametrize(
    ("row", "number"),
    [
        (post(30, LINE, about="proposal", number=8), 8),
        (post(30, LINE, about="proposal", number=8, **edited_by("moe")), 8),
        (post(30, LINE), 7),
        (post(30, OUTCOME), 7),
        (post(30, "Proposal 7 (destructive): wipe for web-1\nTo approve, reply with: go 7 wipe it"), 7),
        (post(30, LINE, **edited_by("moe")), 0),
        (post(30), 0),
        (message(LINE, by=BOT), 0),
    ],
)
def test_a_posts_number_comes_from_its_reference_or_else_from_its_unedited_text(row, number):
    assert numbers_of(row) == ((number,) if number else ())
